// One image and its answer, drawn together so that neither can appear beside another's.
import { ask } from "./api.js";
import { byId, element } from "./dom.js";
import { methodsCard } from "./methods.js";
import { pictureCard } from "./picture.js";
import { fusedCard, verdictCard } from "./reader.js";
import { resultCard, warnings } from "./result.js";
import { rulesCard } from "./rules.js";

let wanted = null;
let asking = false;

export const isIdle = () => !asking;

/** Hide what is shown, and make any answer that is on its way stale. */
export function clearCase() {
  wanted = null;
  byId("case").ariaBusy = "true";
}

/** One question at a time, and then only the latest: holding an arrow key down builds no queue. */
export async function showCase(request) {
  clearCase();
  wanted = request;
  if (asking) return;
  asking = true;
  while (wanted) {
    const asked = wanted;
    const parts = await ask(asked.modelNumber, "answer", asked.image).then(
      (answer) => () => cards(answer, asked),
      (error) => () => [element("p.notice.bad", { role: "alert" }, element("b", {}, asked.title), ": ", error.message)],
    );
    if (wanted !== asked) continue;
    wanted = null;
    byId("case").replaceChildren(...parts());
    byId("case").ariaBusy = "false";
  }
  asking = false;
}

function cards(answer, { model, nameless, actions }) {
  const picture = pictureCard(answer, answer.name ?? nameless, model);
  if (answer.blind) return [picture, element("div.side", {}, verdictCard(answer, model, actions))];
  const side = [
    warnings(answer, model),
    answer.reader?.fused && fusedCard(answer, model),
    resultCard(answer, model),
    answer.reader && verdictCard(answer, model, actions),
    answer.methods.length > 0 && methodsCard(answer, model),
    answer.rules.length > 0 && rulesCard(answer),
  ];
  return [picture, element("div.side", {}, side)];
}

// A feature method is both a view and a tab: choosing either chooses the other.
byId("case").onclick = ({ target }) => {
  const value = target.closest("button[value]")?.value;
  if (value) byId("case").querySelector(`button[value="${CSS.escape(value)}"][aria-pressed=false]`)?.click();
};
