// Calling the server. An image is the number of one in --data, or a dropped File.

async function call(address, options) {
  const response = await fetch(address, options).catch(() => {
    throw new Error("No answer: the viewer has stopped, or a dropped file has changed or is a folder.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response.status === 204 ? null : response.json();
}

export const overview = await call("api/models");

export const open = (model) => call(`api/models/${model}/open`, { method: "POST" });

export async function ask(model, question, image, more = {}) {
  const body = image instanceof File ? image : null;
  if (body?.size > overview.upload_limit) {
    throw new Error(`The file is over ${overview.upload_limit.toLocaleString("en")} bytes: open it with --data.`);
  }
  const query = new URLSearchParams({ ...(body ? { name: body.name } : { image }), ...more });
  return call(`api/models/${model}/${question}?${query}`, { method: "POST", body });
}

export const exportAddress = (model, dropped) => `api/models/${model}/verdicts.csv${dropped ? "?dropped" : ""}`;
