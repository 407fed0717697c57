// The class and the probabilities, and what to know before trusting them.
import { card, dot, element, muted, percent, tint, track } from "./dom.js";

export function classified({ predicted, probabilities }, model) {
  const bars = model.classes.map((name, number) => [
    element("span", {}, name),
    track(probabilities[number], `div.${tint(number)}`),
    element("span.number", {}, percent(probabilities[number])),
  ]);
  return [
    element("p.predicted", {}, dot(predicted), element("b", {}, model.classes[predicted])),
    element("div.bars", {}, bars),
  ];
}

export function thresholdNote({ classes, positive, threshold }) {
  const isTuned = threshold !== null && threshold !== 0.5;
  return isTuned && muted(`The model says ${classes[positive]} from ${percent(threshold)} up, a threshold set in training.`);
}

export function resultCard(answer, model) {
  const made = card(model.fuses ? "The networks alone" : "The model's answer", classified(answer, model), thresholdNote(model));
  return Object.assign(made, { id: "result" });
}

export function warnings(answer, model) {
  const notice = (id, title, text) => element("p.notice", { id }, element("b", {}, title), " ", text);
  return [
    answer.unfamiliar &&
      notice("unfamiliar", "Unfamiliar image.", "It is unlike those that the model was trained on, so don't trust this answer."),
    model.synthetic && notice("synthetic", "Synthetic model.", "It learnt from generated images, and says nothing about real bone."),
  ];
}
