// The row of thumbnails. It holds only as many as fit, however many images there are.
import { ask } from "./api.js";
import { byId, element } from "./dom.js";

const PITCH = 54; // a thumbnail and its gap, in pixels
let latest = [];
let loading = false;

export function drawStrip(source, goTo) {
  const strip = byId("strip");
  const fit = Math.max(1, Math.floor((strip.clientWidth + 6) / PITCH));
  const first = Math.max(0, Math.min(source.position - (source.position % fit), source.length - fit));
  const numbers = Array.from({ length: Math.min(fit, source.length) }, (_, step) => first + step);
  // Kept for the visible images alone, so that memory does not grow with the images seen.
  const kept = source.buttons ?? new Map();
  source.buttons = new Map(numbers.map((number) => [number, kept.get(number) ?? blank(number, goTo)]));
  source.buttons.forEach((button, number) => button.setAttribute("aria-pressed", number === source.position));
  strip.replaceChildren(...source.buttons.values());
  latest = numbers.map((number) => ({ image: source.at(number), button: source.buttons.get(number) }));
}

function blank(number, goTo) {
  const properties = { ariaLabel: `Image ${number + 1}`, tabIndex: -1, onclick: () => goTo(number) };
  return element("button", properties, String(number + 1));
}

/** One at a time, and only while `isIdle()`, so that no answer waits behind them. */
export async function loadThumbnails(model, isIdle) {
  if (loading) return;
  loading = true;
  for (let next; isIdle() && (next = latest.find(({ button }) => !button.dataset.asked)); ) {
    next.button.dataset.asked = true;
    const src = await ask(model(), "thumbnail", next.image).catch(() => null);
    next.button.replaceChildren(src ? element("img", { src, alt: "" }) : "✕");
  }
  loading = false;
}
