// Connects the page's controls to the classifier.

import loadClassifier from "./classifier.js";
import { Picture } from "./picture.js";

const byId = (id) => document.getElementById(id);
const say = (text) => (byId("answer").textContent = text);

const classifier = await loadClassifier().catch((error) => {
  say(`The network could not be loaded: ${error.message}`);
  throw error;
});
const names = classifier.classNames();
const picture = new Picture(byId("pad"));

function showAnswer() {
  const pixels = picture.pixels();
  const scores = pixels ? classifier.classify(pixels) : names.map(() => 0);
  say(pixels ? names[scores.indexOf(Math.max(...scores))] : "Pick or draw a picture");
  scores.forEach((score, label) => {
    const row = byId("scores").children[label];
    row.querySelector("meter").value = score;
    row.querySelector("output").value = `${Math.round(100 * score)} %`;
  });
}

function show(image) {
  picture.show(image);
  showAnswer();
}

function clear() {
  picture.clear();
  showAnswer();
}

function addScore(name) {
  const row = byId("score").content.cloneNode(true);
  row.querySelector("span").textContent = name;
  byId("scores").append(row);
}

function addSample(name, label) {
  const image = Object.assign(new Image(), { src: `samples/${label}.png`, alt: name });
  const button = Object.assign(document.createElement("button"), { title: name });
  button.onclick = async () => show(await createImageBitmap(image));
  button.append(image);
  byId("samples").append(button);
}

async function openFile({ target }) {
  const [file] = target.files;
  if (!file) return;
  // Otherwise choosing the same file again would do nothing.
  target.value = "";
  const image = await createImageBitmap(file).catch(() => null);
  if (image) return show(image);
  clear();
  say(`${file.name} is not a picture that this browser can read`);
}

function startStroke(event) {
  const pad = event.target;
  let last = [event.offsetX, event.offsetY];
  pad.setPointerCapture(event.pointerId);
  pad.onlostpointercapture = () => (pad.onpointermove = null);
  pad.onpointermove = ({ offsetX, offsetY }) => {
    picture.stroke(last, [offsetX, offsetY]);
    last = [offsetX, offsetY];
    showAnswer();
  };
  pad.onpointermove(event);
}

names.forEach(addScore);
names.forEach(addSample);
byId("pad").onpointerdown = startStroke;
byId("open").onclick = () => byId("file").click();
byId("file").onchange = openFile;
byId("clear").onclick = clear;
showAnswer();
