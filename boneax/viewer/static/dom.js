// Making elements. Strings become text nodes, never markup, so a name can't run as code.

export const byId = (id) => document.getElementById(id);

/** `element("p.muted", {title: "…"}, "text", child)`. Children that are null or false are left out. */
export function element(selector, properties = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const { style, pressed, ...rest } = properties;
  const made = Object.assign(document.createElement(tag), rest);
  made.classList.add(...classes);
  Object.assign(made.style, style);
  if (pressed !== undefined) made.setAttribute("aria-pressed", pressed);
  made.append(...children.flat(Infinity).filter(Boolean));
  return made;
}

export const muted = (text) => element("p.muted", {}, text);
export const card = (title, ...children) => element("section.card", {}, element("h3", {}, title), children);
export const tint = (classNumber) => `class-${classNumber % 6}`;
export const dot = (classNumber) => element(`span.dot.${tint(classNumber)}`);
export const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** Never 0% or 100%: no model is that sure. */
export function percent(share) {
  if (share === null) return "–";
  return share > 0.999 ? ">99.9%" : share < 0.001 ? "<0.1%" : `${(100 * share).toFixed(1)}%`;
}

export const track = (share, selector = "div") =>
  element("div.track", {}, element(selector, { style: { width: `${100 * share}%` } }));

/** Buttons of which one is pressed. `shown(number)` is called at once, and with each press. */
export function choice(selector, options, first, shown) {
  const choose = (number) => {
    buttons.forEach((button, other) => button.setAttribute("aria-pressed", other === number));
    shown(number);
  };
  const buttons = options.map(({ value, label }, number) => element("button", { value, onclick: () => choose(number) }, label));
  choose(first);
  return element(selector, {}, buttons);
}
