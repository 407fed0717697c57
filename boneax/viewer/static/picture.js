// The original, beside one stage's picture or a heat map.
import { capitalised, choice, element, muted } from "./dom.js";

let preferred = null; // the view last chosen, kept from image to image

const titleOf = ({ name, heat }) => (heat ? `Evidence · ${name}` : capitalised(name));
const figure = (view) =>
  element("figure", {}, element("figcaption", {}, titleOf(view)), element("img", { src: view.url, alt: titleOf(view) }));

export function pictureCard(answer, title, model) {
  const views = answer.pictures;
  const [film, note] = [element("div.film"), muted("")];
  const show = (number) => {
    film.replaceChildren(...[...new Set([0, number])].map((shown) => figure(views[shown])));
    note.hidden = !views[number].heat;
    note.textContent = `Warm colours mark the evidence for ${model.classes[answer.predicted]} (Grad-CAM): where the model looked, not the outline of a lesion.`;
  };
  const kept = views.findIndex(({ name }) => name === preferred);
  const first = kept >= 0 ? kept : views.findLastIndex((view, number) => view.heat || number <= 1);
  const options = views.map((view) => ({ value: view.name, label: [element("img", { src: view.url, alt: "" }), titleOf(view)] }));
  const buttons = choice("div.row.views", options, first, show);
  buttons.onclick = () => (preferred = buttons.querySelector("[aria-pressed=true]").value);
  const label = answer.label && element("span.chip", {}, `Label: ${answer.label}`);
  const heading = element("div.row.spread", {}, element("h2.name", {}, title), label);
  return element("section.card.picture", {}, heading, film, views.length > 1 && buttons, note);
}

export function nextView() {
  const pressed = document.querySelector("#case[aria-busy=false] .views [aria-pressed=true]");
  (pressed?.nextElementSibling ?? pressed?.parentElement.firstElementChild)?.click();
}
