// HRD: the reader's verdict, and the result fused with it.
import { card, element, muted, percent } from "./dom.js";
import { classified } from "./result.js";

const spelt = (verdict) => verdict || "no verdict";

function choices(model, give, latest) {
  const button = (verdict, key) =>
    element(
      "button",
      { onclick: () => give(verdict), pressed: verdict === latest, ariaKeyShortcuts: key },
      key.length === 1 && element("kbd", { ariaHidden: "true" }, key),
      verdict || "No verdict",
    );
  return element("div.row.choices", {}, model.classes.map((name, number) => button(name, String(number + 1))), button("", "0"));
}

/** `actions` has `give(verdict)`, `exportAddress` and, for --data, `nextUnread()`. */
export function verdictCard({ reader }, model, actions) {
  const second = reader?.second_look ?? null;
  const status = reader
    ? element("p", {}, "Saved, blind: ", element("b", {}, spelt(reader.blind)), second !== null && [". Second look: ", element("b", {}, spelt(second))], ".")
    : element("p", {}, "What do you see? The model's answer, the file's name and its label are shown once your verdict is saved.");
  const tools = element(
    "div.row",
    {},
    actions.nextUnread &&
      element("button", { onclick: actions.nextUnread, ariaKeyShortcuts: "n" }, element("kbd", { ariaHidden: "true" }, "N"), "Next unread"),
    element("a.button", { href: actions.exportAddress, download: "verdicts.csv" }, "Export verdicts"),
  );
  const made = card(
    "Your verdict",
    status,
    choices(model, actions.give, reader && (second ?? reader.blind)),
    reader && muted("A change now is kept as a second look. Training gets the blind verdict."),
    tools,
  );
  return Object.assign(made, { id: "verdict" });
}

export function fusedCard({ reader: { fused, second_look } }, model) {
  const made = card(
    second_look === null ? "Fused with your verdict" : "Fused with your second look",
    classified(fused, model),
    fused.assumed_accuracy !== null &&
      muted(`This model was trained without a reader, so you are assumed to be right ${percent(fused.assumed_accuracy)} of the time (--reader_accuracy).`),
    model.simulated_reader !== null &&
      muted(`This model learnt how far to trust a verdict from a simulated reader, right ${percent(model.simulated_reader)} of the time, and not from a person.`),
  );
  return Object.assign(made, { id: "fused" });
}
