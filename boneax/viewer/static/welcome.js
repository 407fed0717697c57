// What the page shows while there is no image to show.
import { capitalised, element, muted } from "./dom.js";

export const systemName = ({ system }) => (system === "fracture" ? "Fracture" : system.toUpperCase());

export function demoOffer(models, choose) {
  const offer = (model, number) =>
    element("button.card", { onclick: () => choose(number) }, element("b", {}, systemName(model)), capitalised(model.summary.replace(/^[^:]*: /, "")));
  return [
    element("h2", {}, "Try a demo"),
    muted("Each trains a small version of the system on generated images. For a model of your own, start the viewer with --model."),
    element("div.demos", {}, models.map(offer)),
  ];
}

export const training = (model) => [
  element("div.spinner"),
  element("h2", { role: "status" }, `Training the ${systemName(model)} demo`),
  muted("It is trained once, and opens at once from then on."),
];

export const dropzone = (browse) => [
  element(
    "button.dropzone",
    { onclick: browse },
    element("b", {}, "Drop images here, or choose them"),
    element("span.muted", {}, "JPEG, PNG, TIFF, BMP, WebP or DICOM. To step through a folder, start the viewer with --data."),
  ),
];
