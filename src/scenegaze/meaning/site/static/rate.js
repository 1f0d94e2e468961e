// The server keeps the place in a job. This page keeps only a secret that proves whose job it is.

const ID_PARAMETERS = ["prolific_pid", "workerid", "id"];
const PRELOADED = 5;
const PAUSE_MS = 150; // Between patches, so that a double click cannot rate one unseen.
const RETRY_MS = 1000;
const TIMEOUT_MS = 15000;

const element = (id) => document.getElementById(id);
const wait = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const buttons = [...element("scale").children];
const pictures = new Map();

let headers, job;
let shownAt = null; // Null while no patch awaits a rating.

function show(id) {
  for (const screen of document.querySelectorAll(".screen")) screen.hidden = true;
  element(id).hidden = false;
  element(id).querySelector("h1").focus({ preventScroll: true });
}

function stop(reason) {
  element("reason").textContent = reason;
  show("stopped");
}

function participantInLink() {
  const valid = new RegExp(`^(?:${element("participant").pattern})$`);
  const given = [...new URLSearchParams(location.search)];
  return ID_PARAMETERS.flatMap((name) => given.filter(([key]) => key.toLowerCase() === name))
    .map(([, value]) => value.trim())
    .find((value) => valid.test(value));
}

function browserSecret() {
  const bytes = crypto.getRandomValues(new Uint8Array(24));
  localStorage.scenegazeSecret ??= [...bytes].map((b) => b.toString(16).padStart(2, "0")).join("");
  return localStorage.scenegazeSecret;
}

// Every request is safe to repeat, so each is sent until the server has answered it.
async function send(method, path, body) {
  for (;;) {
    let response, content;
    try {
      const signal = AbortSignal.timeout(TIMEOUT_MS);
      response = await fetch(path, { method, headers, body: JSON.stringify(body), signal });
      const isJson = response.headers.get("Content-Type")?.includes("json");
      content = await (isJson ? response.json() : response.blob());
    } catch {
      response = null;
    }
    const answered = response?.ok || (response?.status < 500 && content.message);
    element("offline").hidden = Boolean(answered);
    if (response?.ok) return content;
    if (answered) throw new Error(content.message);
    await wait(RETRY_MS * (0.5 + Math.random()));
  }
}

async function load(position) {
  const image = new Image();
  image.alt = "The patch to rate";
  image.draggable = false;
  image.src = URL.createObjectURL(await send("GET", `job/${position}`));
  await image.decode();
  return image;
}

async function present() {
  if (job.done === job.total) {
    element("code").textContent = job.code;
    Object.assign(element("return"), { href: job.url, hidden: !job.url });
    return show("finished");
  }
  for (let next = job.done; next < Math.min(job.done + PRELOADED, job.total); next++) {
    if (!pictures.has(next)) pictures.set(next, load(next));
  }
  Object.assign(element("bar"), { max: job.total, value: job.done });
  element("count").textContent = `${job.done + 1} of ${job.total}`;
  element("stage").replaceChildren(await pictures.get(job.done));
  shownAt = performance.now();
}

async function rate(button) {
  if (shownAt === null || element("rating").hidden) return;
  const position = job.done;
  const answer = { rating: +button.value, response_ms: Math.round(performance.now() - shownAt) };
  shownAt = null;
  button.classList.add("chosen");
  URL.revokeObjectURL(element("stage").firstChild.src);
  element("stage").replaceChildren();
  [job] = await Promise.all([send("PUT", `job/${position}`, answer), wait(PAUSE_MS)]);
  pictures.delete(position);
  button.classList.remove("chosen");
  await present();
}

async function start() {
  if (job.total === null) job = await send("POST", "job");
  show("rating");
  await present();
}

async function open() {
  const participant = participantInLink();
  if (!participant) return show("identify");
  headers = { "X-Participant": participant, "X-Secret": browserSecret() };
  job = await send("GET", "job");
  if (job.total === null) show("consent");
  else await start();
}

addEventListener("unhandledrejection", (event) => stop(event.reason.message));
addEventListener("keydown", (event) => {
  // The key's place counts too: on a French keyboard, digits need Shift.
  const digit = /^[1-6]$/.test(event.key) ? event.key : event.code.match(/^Digit([1-6])$/)?.[1];
  const plain = !(event.repeat || event.ctrlKey || event.metaKey || event.altKey);
  if (digit && plain) rate(buttons[digit - 1]);
});
for (const button of buttons) button.onclick = () => rate(button);
element("participant").oninput = ({ target }) => (target.value = target.value.trim());
element("agree").onclick = element("help").onclick = () => show("instructions");
element("decline").onclick = () => stop("Nothing has been recorded. You can close this page.");
element("start").onclick = start;
open();
