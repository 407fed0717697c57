// ANFIS: the rules that fired, with the training tiles most typical of each.
import { card, element, muted, percent, track } from "./dom.js";

const SHOWN = 3;

const keyed = (text) => text.split(/\b(IF|AND)\b/).map((part, place) => (place % 2 ? element("b", {}, part) : part));

function rule({ number, strength, sentence, tiles }) {
  const heading = element("div.row.spread", {}, element("b", {}, `Rule ${number}`), element("span.number", {}, percent(strength)));
  const [condition, ...formulas] = sentence.split(" THEN ");
  const alt = `A training tile typical of rule ${number}`;
  return element(
    "li",
    {},
    element("div", {}, heading, track(strength)),
    element("div.row.tiles", {}, tiles.map((src) => element("img", { src, alt, title: alt }))),
    element(
      "details.sentence",
      {},
      element("summary", {}, keyed(condition), " ", element("b", {}, "THEN…")),
      formulas.join(" THEN ").split("; ").map((formula) => element("p", {}, formula)),
    ),
  );
}

export function rulesCard({ rules }) {
  const list = (some) => element("ol.rules", {}, some.map(rule));
  const weaker = rules.slice(SHOWN);
  const made = card(
    "Rules that fired",
    muted(
      rules.some(({ tiles }) => tiles.length)
        ? "Strongest first, with their most typical training tiles."
        : "Strongest first. The run's training tiles are not at hand, so none are shown.",
    ),
    list(rules.slice(0, SHOWN)),
    weaker.length > 0 && element("details", {}, element("summary", {}, `Weaker rules: ${weaker.length}`), list(weaker)),
  );
  return Object.assign(made, { id: "rules" });
}
