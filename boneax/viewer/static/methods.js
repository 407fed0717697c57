// The fracture paper's window: one feature method, its features and its class.
import { capitalised, card, choice, dot, element, muted, tint } from "./dom.js";
import { classified } from "./result.js";

let preferred = null; // the method last chosen, kept from image to image

const figures = (value) => (value === null ? "–" : String(Number(value.toPrecision(3))));

/** A box plot a class, on one axis, with this image's value across them. */
function plot(value, ranges, classes) {
  const all = [value, ...ranges.flat()].filter((one) => one !== null);
  const [low, high] = [Math.min(...all), Math.max(...all)];
  const place = (at) => (high > low ? (100 * (at - low)) / (high - low) : 50);
  const mark = (kind, at) => element(`div.${kind}`, { style: { left: `${place(at)}%` } });
  const span = (kind, from, to) => element(`div.${kind}`, { style: { left: `${place(from)}%`, width: `${place(to) - place(from)}%` } });
  const boxes = ranges.map(([least, lower, median, upper, most], number) => {
    const title = `${classes[number]}: ${figures(least)} to ${figures(most)}, median ${figures(median)}`;
    const parts = median !== null && [span("whisker", least, most), span("box", lower, upper), mark("median", median)];
    return element(`div.range.${tint(number)}`, { title, role: "img" }, parts);
  });
  return element("div.plot", {}, boxes, value !== null && mark("marker", value));
}

function details(method, model) {
  const rows = method.features.map((name, column) =>
    element(
      "tr",
      {},
      element("th", { scope: "row" }, name.replace(`${method.name}_`, "").replaceAll("_", " ")),
      element("td.number", {}, figures(method.values[column])),
      element("td", {}, plot(method.values[column], method.ranges.map((ofClass) => ofClass[column]), model.classes)),
    ),
  );
  const alone = method.probabilities
    ? [element("h3", {}, "From this method alone"), classified(method, model)]
    : [muted("This model has no classifier for one method alone: train it with --group_classifiers.")];
  const legend = model.classes.map((name, number) => element("span", {}, dot(number), ` ${name}`));
  return [
    element("table.features", {}, element("tbody", {}, rows)),
    element("div.row.legend.muted", {}, element("span", {}, "This image (upright bar) on each training range and quartiles."), legend),
    ...alone.flat(),
  ];
}

export function methodsCard({ methods }, model) {
  const body = element("div.method");
  const first = Math.max(0, methods.findIndex(({ name }) => name === preferred));
  const options = methods.map(({ name }) => ({ value: name, label: capitalised(name) }));
  const tabs = choice("div.segments", options, first, (number) => {
    preferred = methods[number].name;
    body.replaceChildren(...details(methods[number], model));
  });
  return Object.assign(card("Feature method", tabs, body), { id: "methods" });
}
