"use strict";
// Labels come as grey PNGs of class ids and are coloured here, so one class can be shown alone.

const byId = (id) => document.getElementById(id);
const classesByDataset = JSON.parse(byId("classes").textContent); // [name, [r, g, b]] by id
const legend = [...document.querySelectorAll("#gallery .legend button")];
const frames = [...document.querySelectorAll("#gallery figure")].map((figure) => {
  const classes = classesByDataset[figure.dataset.dataset];
  const names = JSON.parse(figure.dataset.classes).map((id) => classes[id][0]);
  return { figure, classes, names, canvas: figure.querySelector("canvas"), ids: null };
});

function loadLabel(frame) {
  const { canvas } = frame;
  const label = new Image();
  label.onload = () => {
    [canvas.width, canvas.height] = [label.width, label.height];
    const context = canvas.getContext("2d");
    context.drawImage(label, 0, 0);
    const grey = context.getImageData(0, 0, canvas.width, canvas.height).data;
    frame.ids = new Uint8Array(grey.length / 4);
    for (let i = 0; i < frame.ids.length; i++) frame.ids[i] = grey[4 * i];
    paint(frame);
  };
  label.src = canvas.dataset.label;
  canvas.onmouseleave = () => (byId("pointed").textContent = "");
  canvas.onmousemove = (event) => {
    const x = Math.floor((event.offsetX / canvas.clientWidth) * canvas.width);
    const y = Math.floor((event.offsetY / canvas.clientHeight) * canvas.height);
    byId("pointed").textContent = frame.classes[frame.ids?.[y * canvas.width + x]]?.[0] ?? "ignored";
  };
}

function paint({ canvas, classes, ids }) {
  const only = byId("class").value;
  const palette = new Uint8Array(256 * 4); // RGBA; transparent unless set
  classes.forEach(([name, colour], id) => {
    if (!only || name === only) palette.set([...colour, 255], 4 * id);
  });
  const colours = new Uint32Array(palette.buffer);
  const picture = new ImageData(canvas.width, canvas.height);
  const pixels = new Uint32Array(picture.data.buffer);
  for (let i = 0; i < ids.length; i++) pixels[i] = colours[ids[i]];
  canvas.getContext("2d").putImageData(picture, 0, 0);
}

function filter() {
  const [dataset, part, name] = ["dataset", "part", "class"].map((id) => byId(id).value);
  for (const frame of frames) {
    const own = frame.figure.dataset;
    frame.figure.hidden = Boolean(
      (dataset && own.dataset !== dataset) ||
        (part && own.part !== part) ||
        (name && !frame.names.includes(name)),
    );
    if (frame.ids && !frame.figure.hidden) paint(frame);
  }
  for (const button of legend) button.setAttribute("aria-pressed", button.value === name);
  const shown = frames.filter((frame) => !frame.figure.hidden).length;
  byId("shown").textContent = `${shown} of ${frames.length} frames`;
}

function fade() {
  byId("gallery").style.setProperty("--overlay", byId("overlay").value / 100);
}

for (const part of new Set(frames.map((frame) => frame.figure.dataset.part))) {
  if (part) byId("part").add(new Option(part, part));
}
for (const frame of frames) {
  frame.figure.firstElementChild.onclick = () => frame.figure.classList.toggle("enlarged");
  if (frame.canvas) loadLabel(frame);
}
for (const button of legend) {
  button.onclick = () => {
    byId("class").value = byId("class").value === button.value ? "" : button.value;
    filter();
  };
}
for (const id of ["dataset", "part", "class"]) byId(id).onchange = filter;
byId("overlay").oninput = fade;
fade();
filter();
