"""scikit-learn, imported when first used: it takes a second, and only training and scoring need it."""

import lazy_loader

sklearn = lazy_loader.load("sklearn")
