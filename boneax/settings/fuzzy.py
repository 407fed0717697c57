"""Settings of the neuro-fuzzy model and of the herd that tunes it."""

from dataclasses import dataclass
from typing import Any

from boneax.errors import UsageError
from boneax.settings.section import Section, setting

MAX_RULES = 4096
MAX_HERD = 100_000
TRAINERS = (
    "least_squares",
    "hybrid",
    "gradient",
    "eho_structure",
    "eho_premises",
    "eho_memberships",
    "eho_all",
)


@dataclass(frozen=True)
class Herd(Section):
    """Elephant Herding Optimization"""

    prefix = "eho_"

    variant: Any = setting(
        "adaptive",
        "adaptive (ours), published, random, evosax:STRATEGY, or your own module:name.",
        flag="eho",
    )
    clans: int = setting(4, "Clans in the herd.", at_least=1)
    clan_size: int = setting(8, "Elephants in each clan.", at_least=1)
    elites: int = setting(2, "Best elephants that survive each generation.", at_least=0)
    generations: int = setting(30, "Generations of the search.", at_least=1, at_most=1_000_000)
    alpha: float | None = setting(None, "α of Eq. 6. Unset, the variant's own.", at_least=0, at_most=1)
    beta: float | None = setting(None, "β of Eq. 7. Unset, the variant's own.", at_least=0, at_most=1)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.clans * self.clan_size > MAX_HERD:
            raise UsageError(
                f"A herd is limited to {MAX_HERD:,} elephants: lower --eho_clans or --eho_clan_size."
            )


@dataclass(frozen=True)
class Anfis(Section):
    """ANFIS"""

    prefix = "anfis_"

    membership: Any = setting(
        "bell",
        "bell, gaussian, triangular, trapezoidal, sigmoid, or your own module:name.",
        flag="membership",
    )
    placement: str = setting("cluster", "How rules are placed.", choices=("cluster", "grid"))
    rules: int = setting(8, "Rules placed by clustering.", at_least=1, at_most=MAX_RULES)
    grid_sets: int = setting(2, "Fuzzy sets on each input of a grid.", at_least=2, at_most=MAX_RULES)
    firing: str = setting(
        "scaled",
        "How a rule joins its memberships; scaled is the product's D-th root.",
        choices=("scaled", "product", "minimum"),
    )
    order: int = setting(1, "0 for constant consequents, 1 for linear ones.", at_least=0, at_most=1)
    hedges: bool = setting(False, "Give each term an exponent, learnt with the premises.")
    sharpness: tuple[float, ...] = setting(
        (), "Exponents of the firing strength to choose from. Unset: 4 to 32 if scaled, else 1.", above=0
    )
    ridge: tuple[float, ...] = setting(
        (1e-4, 1e-3, 1e-2, 0.1, 1.0, 10.0), "Ridges of the least-squares step to choose from.", above=0
    )
    trainer: tuple[str, ...] = setting(("hybrid",), "Training steps, in order.", choices=TRAINERS)
    epochs: int = setting(50, "Epochs of a hybrid or gradient step.", at_least=1, at_most=1_000_000)
    optimizer: Any = setting("adam", "An optax optimiser's name.")
    learning_rate: float = setting(0.01, "The optimiser's learning rate.", above=0)
    fitness: Any = setting(
        "squared_error", "What EHO minimises: squared_error, error_rate (Eq. 10), margin, or module:name."
    )
    fitness_rows: str = setting(
        "held_out",
        "With least squares inside the fitness: score rows that it left out, or its own.",
        choices=("held_out", "training"),
    )
    parsimony: float = setting(
        0.05, "Share of the loss that eho_structure pays for the unpruned model.", at_least=0
    )
    herd: Herd = Herd()

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.ridge or not self.trainer:
            raise UsageError(
                "--anfis_ridge and --anfis_trainer can't be empty: give each at least one value."
            )
