// The page's state, which is a model and a place among some images, and what changes it.
import * as api from "./api.js";
import { clearCase, isIdle, showCase } from "./case.js";
import { byId, element } from "./dom.js";
import { nextView } from "./picture.js";
import { drawStrip, loadThumbnails } from "./strip.js";
import { demoOffer, dropzone, systemName, training } from "./welcome.js";

const { models, demos } = api.overview;
const files = [];
const dropped = { title: "Dropped", position: 0, length: 0, at: (number) => files[number] };
const collections = new Map();
let chosen = demos ? null : 0;
let showsDropped = false;
let visit = 0; // counts changes of model or image, so that a late reply can tell that it is late

function collection() {
  const { source, images } = models[chosen];
  if (!collections.has(source)) collections.set(source, { title: "Data", position: 0, length: images, at: (number) => number });
  return collections.get(source);
}

const current = () => (showsDropped || !collection().length ? dropped : collection());
const hasImage = () => models[chosen]?.open && current().length > 0;
const thumbnails = () => loadThumbnails(() => chosen, () => isIdle() && hasImage());

function say(message) {
  Object.assign(byId("alert"), { textContent: message, hidden: !message });
}

function draw() {
  visit += 1;
  const model = models[chosen];
  byId("model").hidden = byId("add").hidden = !model;
  byId("model").selectedIndex = chosen;
  byId("workspace").hidden = !hasImage();
  byId("welcome").hidden = Boolean(hasImage());
  if (hasImage()) return drawWorkspace(model, current());
  clearCase();
  byId("welcome").replaceChildren(...(!model ? demoOffer(models, chooseModel) : model.open ? dropzone(browse) : training(model)));
}

function drawWorkspace(model, source) {
  const tab = (one) => element("button", { pressed: one === source, onclick: () => chooseSource(one) }, one.title);
  byId("sources").replaceChildren(...(collection().length && dropped.length ? [collection(), dropped].map(tab) : []));
  Object.assign(byId("position"), { value: source.position + 1, max: source.length });
  byId("count").textContent = `of ${source.length.toLocaleString("en")}`;
  byId("previous").disabled = source.position === 0;
  byId("next").disabled = source.position === source.length - 1;
  drawStrip(source, goTo);
  const [modelNumber, image] = [chosen, source.at(source.position)];
  const nameless = `Image ${source.position + 1}`;
  const title = image.name ?? nameless;
  const actions = {
    give: (verdict) => give(modelNumber, image, title, verdict),
    nextUnread: source !== dropped && (() => nextUnread(modelNumber, image)),
    exportAddress: api.exportAddress(modelNumber, source === dropped),
  };
  showCase({ model, modelNumber, image, title, nameless, actions }).then(thumbnails);
}

async function give(modelNumber, image, title, verdict) {
  const before = visit;
  clearCase();
  await api.ask(modelNumber, "verdict", image, { verdict }).then(
    () => say(""),
    (error) => say(`Your verdict on ${title} was not saved. ${error.message}`),
  );
  if (visit === before) draw();
}

async function nextUnread(modelNumber, image) {
  const before = visit;
  try {
    const number = await api.ask(modelNumber, "unread", image);
    if (number === null) say("Every image has been read.");
    else if (visit === before) goTo(number);
  } catch (error) {
    say(error.message);
  }
}

async function chooseModel(number) {
  chosen = number;
  say("");
  draw();
  if (models[number].open) return;
  try {
    models[number] = await api.open(number);
    if (chosen === number) draw();
  } catch (error) {
    say(`The ${systemName(models[number])} demo could not be trained. ${error.message}`);
    if (chosen === number) chosen = null;
    draw();
  }
}

function chooseSource(source) {
  showsDropped = source === dropped;
  draw();
}

function goTo(number) {
  if (!hasImage()) return;
  const source = current();
  const position = Math.max(0, Math.min(source.length - 1, Math.round(number)));
  byId("position").value = source.position + 1;
  if (Number.isNaN(position) || position === source.position) return;
  source.position = position;
  draw();
}

function add(added) {
  if (!added.length) return;
  dropped.position = files.length;
  for (const file of added) files.push(file);
  dropped.length = files.length;
  say(chosen === null ? "Choose a demo, and it will classify what you dropped." : "");
  chooseSource(dropped);
}

const step = (by) => hasImage() && goTo(current().position + by);
const browse = () => byId("files").click();
const KEYS = {
  arrowleft: () => step(-1),
  arrowright: () => step(1),
  home: () => step(-Infinity),
  end: () => step(Infinity),
  v: nextView,
  m: () => chosen !== null && chooseModel((chosen + 1) % models.length),
};

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, select")) return;
  const key = event.key.toLowerCase();
  // A verdict's key counts only while its image is on show, and a key held down counts once.
  const button = document.querySelector(`#case[aria-busy=false] [aria-keyshortcuts="${CSS.escape(key)}"]`);
  if (Object.hasOwn(KEYS, key)) KEYS[key]();
  else if (button && !event.repeat) button.click();
  else return;
  event.preventDefault();
});
addEventListener("dragover", (event) => {
  event.preventDefault();
  document.body.classList.toggle("dragging", event.dataTransfer.types.includes("Files"));
});
addEventListener("dragleave", () => document.body.classList.remove("dragging"));
addEventListener("drop", (event) => {
  event.preventDefault();
  document.body.classList.remove("dragging");
  add(event.dataTransfer.files);
});
// A picture of the page's own, dragged a little, would come back as a dropped file.
addEventListener("dragstart", (event) => event.preventDefault());
addEventListener("resize", () => {
  if (hasImage()) drawStrip(current(), goTo);
  thumbnails();
});

byId("model").append(...models.map((model) => new Option(`${systemName(model)} · ${model.title}`)));
// Both give up the focus, so that the arrow keys go back to stepping.
byId("model").onchange = ({ target }) => {
  target.blur();
  chooseModel(target.selectedIndex);
};
byId("position").onchange = ({ target }) => {
  target.blur();
  goTo(target.valueAsNumber - 1);
};
byId("previous").onclick = () => step(-1);
byId("next").onclick = () => step(1);
byId("add").onclick = browse;
byId("files").onchange = ({ target }) => {
  add(target.files);
  target.value = "";
};
draw();
