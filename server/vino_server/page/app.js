// The page's state, and what each action does to it.

import * as api from "./api.js";
import { $, element, showBank, showCounts, showImages } from "./panels.js";
import { sampleTrays } from "./sample.js";
import { Stage } from "./stage.js";

const state = { images: [], image: null, bank: null, pages: 1, result: null, unnamed: null, added: [], busy: [] };
/** `chosen` stays null until the slider is moved, and labels' own thresholds apply until then. */
const threshold = { model: 0.15, chosen: null };
const thumbnails = new Map();
let detection = new AbortController();

const bankName = () => $("bank").value;
const options = () => ({ quality: $("quality").value, masks: $("masks").checked });
const stage = new Stage($("canvas"), {
  box: (box, negative) => mark({ box, negative }),
  point: (point) => mark({ point }),
  select,
  moved: placeVerdict,
});

function showStatus() {
  const text = state.busy.at(-1)?.text ?? (state.unnamed ? "Type a name for this object, then press Enter" : "");
  Object.assign($("status"), { textContent: text, hidden: !text, className: state.busy.length ? "busy" : "" });
}

async function working(text, action) {
  const entry = { text };
  state.busy.push(entry);
  showStatus();
  try {
    await action();
  } catch (error) {
    if (error.status === 401 && !$("key-dialog").open) $("key-dialog").showModal();
    if (error.name !== "AbortError") Object.assign($("error"), { hidden: false }).firstChild.textContent = error.message;
  } finally {
    state.busy = state.busy.filter((other) => other !== entry);
    showStatus();
  }
}

function showResult() {
  const own = new Map(state.bank?.labels.map((label) => [label.id, label.threshold]));
  const passes = (found) => found.score >= (threshold.chosen ?? own.get(found.label_id) ?? threshold.model);
  const shown = state.result?.detections.filter(passes) ?? null;
  $("threshold").value = threshold.chosen ?? threshold.model;
  $("threshold-value").value = Number($("threshold").value).toFixed(2);
  showCounts(shown, noteOn(shown));
  stage.detections = shown ?? [];
  select(stage.detections.includes(stage.selected) ? stage.selected : null);
}

function noteOn(shown) {
  if (!shown) return state.bank?.example_count ? "Add an image to search it." : "Counts appear once there is an example.";
  if (!shown.length) return "Nothing at this threshold. Lower it, or draw a box round one that was missed.";
  if (state.result.truncated && shown.length === state.result.detections.length) return "There may be more than these.";
  return "Click a detection to mark it right or wrong.";
}

function detect() {
  detection.abort();
  const { signal } = (detection = new AbortController());
  if (!state.image || !state.bank) {
    state.result = null;
    return showResult();
  }
  // Everything that the slider can reach is fetched once.
  const wanted = { ...options(), threshold: $("threshold").min, max_detections: 10000 };
  return working("Looking…", async () => {
    [state.result] = (await api.detect(bankName(), state.image.file, wanted, signal)).results;
    showResult();
  });
}

async function loadBank() {
  const name = bankName();
  const [bank, banks] = await Promise.all([api.readBank(name, state.pages), api.listBanks()]);
  if (name !== bankName()) return;
  state.bank = bank;
  $("banks").replaceChildren(...banks.map((item) => element("option", { value: item.name })));
  showBank(bank, { choose: chooseLabel, remove, picture });
}

function picture(id) {
  if (!thumbnails.has(id)) {
    const address = api.thumbnail(bankName(), id).then(URL.createObjectURL);
    thumbnails.set(id, address);
    address.catch(() => thumbnails.delete(id));
  }
  return thumbnails.get(id);
}

function changeBank(text, change = () => {}) {
  $("error").hidden = true;
  return working(text, async () => {
    await change();
    await loadBank();
    detect();
  });
}

function openBank() {
  if (!$("bank").reportValidity()) return;
  localStorage.setItem("vino-bank", bankName());
  Object.assign(state, { bank: null, pages: 1, result: null, added: [] });
  showResult();
  return changeBank("Opening the bank…");
}

function teach(file, marks) {
  const known = new Set(state.bank?.examples.map((example) => example.id));
  return changeBank("Learning…", async () => {
    const { prompts } = await api.addExamples(bankName(), file, marks);
    state.added.push(...prompts.map((prompt) => prompt.id).filter((id) => !known.has(id)));
  });
}

function remove(id) {
  state.added = state.added.filter((other) => other !== id);
  return changeBank("Forgetting…", () => api.deleteExample(bankName(), id));
}

async function mark(shape) {
  const label = $("label").value.trim() || null;
  state.unnamed = label || shape.negative ? null : shape;
  showStatus();
  if (state.unnamed) return $("label").focus();
  const { draft } = stage;
  await teach(state.image.file, [{ label, ...shape }]);
  if (stage.draft === draft) stage.draft = null;
  stage.draw();
}

function chooseLabel(name) {
  $("label").value = name;
  $("label").blur();
  if (state.unnamed) mark(state.unnamed);
}

function select(found) {
  stage.selected = found;
  $("verdict-name").textContent = found ? `${found.label} ${found.score.toFixed(2)}` : "";
  $("verdict").hidden = !found;
  stage.draw();
}

function placeVerdict() {
  if (!stage.selected) return;
  const [[x1, , x2, y2], menu] = [stage.selected.box, $("verdict")];
  const [x, y] = stage.toScreen([(x1 + x2) / 2, y2]);
  const within = (value, most) => `${Math.max(Math.min(value, most - 8), 8)}px`;
  menu.style.left = within(x - menu.offsetWidth / 2, $("stage").clientWidth - menu.offsetWidth);
  menu.style.top = within(y + 8, $("stage").clientHeight - menu.offsetHeight);
}

function judge(negative) {
  const found = stage.selected;
  select(null);
  if (found) teach(state.image.file, [{ label: found.label, box: found.box, negative }]);
}

function openImage(image) {
  if (!image) return;
  Object.assign(state, { image, result: null, unnamed: null });
  showImages(state.images, image, openImage);
  stage.show(image.picture);
  showResult();
  detect();
}

async function addImages(files) {
  const first = state.images.length;
  for (const file of files) {
    await working("Opening…", async () => {
      const picture = element("img", { src: URL.createObjectURL(file) });
      await picture.decode().catch(() => {
        throw new Error(`This browser cannot show ${file.name}. Use a JPEG, PNG, WebP or AVIF image here.`);
      });
      state.images.push({ file, picture });
    });
  }
  openImage(state.images[first]);
}

async function trySample() {
  const [taught, fresh] = await sampleTrays();
  $("bank").value = "vino-sample";
  await openBank();
  await addImages([fresh.file, taught.file]);
  await teach(taught.file, taught.marks);
}

function setThreshold(value) {
  $("threshold").value = value;
  threshold.chosen = Number($("threshold").value);
  showResult();
}

function showCurl() {
  const chosen = threshold.chosen === null ? {} : { threshold: threshold.chosen };
  $("curl").textContent = api.curlCommand(bankName(), state.image?.file.name ?? "photo.jpg", { ...options(), ...chosen });
  $("curl-dialog").showModal();
}

async function download() {
  const href = URL.createObjectURL(await api.exportBank(bankName()));
  element("a", { href, download: `${bankName()}.vino` }).click();
}

const step = (by) => openImage(state.images[state.images.indexOf(state.image) + by]);
const KEYS = {
  e: () => judge(false),
  x: () => judge(true),
  m: () => $("masks").click(),
  n: () => $("label").select(),
  z: () => state.added.length && remove(state.added.at(-1)),
  0: () => stage.fit(),
  "[": () => setThreshold(Number($("threshold").value) - 0.05),
  "]": () => setThreshold(Number($("threshold").value) + 0.05),
  "?": () => $("help-dialog").showModal(),
  " ": () => (stage.panning = true),
  arrowleft: () => step(-1),
  arrowright: () => step(1),
};

addEventListener("keydown", (event) => {
  if (event.key === "Escape") {
    state.unnamed = stage.draft = null;
    showStatus();
    return select(null);
  }
  const typing = event.target.matches("input:not([type=checkbox]), select, dialog *");
  if (typing || event.ctrlKey || event.metaKey || (event.key === " " && event.target !== document.body)) return;
  const label = state.bank?.labels[Number(event.key) - 1];
  const action = label ? () => chooseLabel(label.name) : KEYS[event.key.toLowerCase()];
  if (action) event.preventDefault();
  action?.();
});
addEventListener("keyup", () => (stage.panning = false));
addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => {
  event.preventDefault();
  addImages([...event.dataTransfer.files]);
});
addEventListener("paste", (event) => addImages([...event.clipboardData.files]));

$("choose").onclick = $("add-images").onclick = () => $("files").click();
$("files").onchange = () => addImages([...$("files").files]).then(() => ($("files").value = ""));
$("sample").onclick = trySample;
$("bank").onchange = openBank;
$("label").addEventListener("keydown", (event) => event.key === "Enter" && chooseLabel($("label").value));
$("threshold").oninput = () => setThreshold($("threshold").value);
$("quality").onchange = $("masks").onchange = detect;
$("right").onclick = () => judge(false);
$("wrong").onclick = () => judge(true);
$("more").onclick = () => working("Loading…", () => loadBank(state.pages++));
$("export").onclick = () => working("Exporting…", download);
$("error").lastChild.onclick = () => ($("error").hidden = true);
$("show-curl").onclick = showCurl;
$("copy").onclick = () => working("Copying…", () => navigator.clipboard.writeText($("curl").textContent));
$("show-help").onclick = KEYS["?"];
$("show-key").onclick = () => $("key-dialog").showModal();
$("key-dialog").onsubmit = () => {
  api.key.set($("key").value.trim());
  openBank();
};

$("key").value = api.key.get();
$("bank").value = localStorage.getItem("vino-bank") ?? bankName();
openBank();
working("Connecting…", async () => {
  threshold.model = (await api.readiness()).threshold;
  showResult();
});
