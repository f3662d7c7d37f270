"use strict";
const { groups, cells } = JSON.parse(document.getElementById("data").textContent);
const count = groups.length;
const cellAt = new Map(cells.map(([row, column, ...values]) => [row * count + column, values]));
const dark = matchMedia("(prefers-color-scheme: dark)");
const tip = document.getElementById("tip");

const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
const scaled = (step, units) => (value) => {
  const power = Math.max(0, Math.min(units.length - 1, Math.floor(Math.log(value) / Math.log(step) + 1e-9)));
  return value ? `${+(value / step ** power).toPrecision(3)}${units[power]}` : "0";
};
const bytes = scaled(1024, [" B", " KiB", " MiB", " GiB", " TiB"]);
const messages = scaled(1000, ["", "k", "M", "G"]);
const time = scaled(1000, [" ns", " µs", " ms", " s"]);
const who = ({ first, last }) => (first === last ? `rank ${first}` : `ranks ${first} to ${last}`);

// Each runs from light to dark.
const BLUES = [[222, 234, 247], [133, 184, 228], [45, 116, 190], [13, 42, 105]];
const ORANGES = [[250, 236, 219], [248, 176, 104], [222, 100, 28], [122, 34, 12]];

function shade(ramp, level) {
  const at = (dark.matches ? 1 - level : level) * (ramp.length - 1);
  const low = Math.min(Math.floor(at), ramp.length - 2);
  return `rgb(${ramp[low].map((part, i) => Math.round(part + (ramp[low + 1][i] - part) * (at - low)))})`;
}

/** Readies a canvas for drawing in CSS pixels. `describe` gives the tip for a point. */
function surface(canvas, height, describe) {
  const ratio = devicePixelRatio;
  canvas.style.height = `${height}px`;
  [canvas.width, canvas.height] = [canvas.clientWidth * ratio, height * ratio];
  const pen = canvas.getContext("2d");
  pen.scale(ratio, ratio);
  pen.font = `12px ${getComputedStyle(canvas).fontFamily}`;
  pen.textBaseline = "middle";
  canvas.onpointerleave = () => (tip.hidden = true);
  canvas.onpointermove = (event) => {
    tip.textContent = describe(event.offsetX, event.offsetY) ?? "";
    tip.hidden = !tip.textContent;
    tip.style.left = `${Math.max(0, Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 24))}px`;
    tip.style.top = `${event.clientY + 16}px`;
  };
  const snap = (place) => Math.round(place * ratio) / ratio;
  return {
    pen,
    box(fill, x, y, width, depth) {
      pen.fillStyle = fill;
      pen.fillRect(snap(x), snap(y), snap(x + width) - snap(x), snap(y + depth) - snap(y));
    },
    write(text, x, y, align = "center", fill = colour("soft")) {
      [pen.fillStyle, pen.textAlign] = [fill, align];
      pen.fillText(text, x, y);
    },
  };
}

/** The groups that get a label, when each is `pitch` pixels from the next. */
function ticks(pitch) {
  const room = 6 + 7.5 * Math.max(...groups.map((group) => group.first.length));
  const stride = 2 ** Math.max(0, Math.ceil(Math.log2(room / pitch)));
  return groups.map((group, index) => [group.first, (index + 0.5) * pitch]).filter((_, index) => index % stride === 0);
}

function heatMap(section, measure, format, ramp, [rowTitle, columnTitle], sentence) {
  const canvas = section.querySelector("canvas");
  const [left, top] = [54, 40];
  const side = Math.min(canvas.clientWidth - left - 84, 520);
  const pitch = side / count;
  const { pen, box, write } = surface(canvas, top + side + 8, (x, y) => {
    const [row, column] = [y - top, x - left].map((place) => Math.floor(place / pitch));
    if (groups[row] && groups[column]) {
      return sentence(who(groups[row]), who(groups[column]), cellAt.get(row * count + column) ?? [0, 0, 0, 0]);
    }
  });
  const filled = cells.map((cell) => [cell[0], cell[1], cell[2 + measure]]).filter((cell) => cell[2] > 0);
  const most = filled.reduce((most, cell) => Math.max(most, cell[2]), 0);
  const least = filled.reduce((least, cell) => Math.min(least, cell[2]), most);
  const isLog = section.querySelector("[type=checkbox]").checked && least < most;
  const level = (value) => (isLog ? Math.log(value / least) / Math.log(most / least) : value / most);

  const gap = pitch >= 12 ? 1 : 0;
  const ground = colour("empty");
  if (gap) groups.forEach((_, y) => groups.forEach((_, x) => box(ground, left + x * pitch, top + y * pitch, pitch - 1, pitch - 1)));
  else box(ground, left, top, side, side);
  const borders = [...groups.keys()].filter((index) => index > 0 && groups[index].host !== groups[index - 1].host);
  for (const index of borders.length <= count / 2 && borders.length < 32 ? borders : []) {
    box(colour("own"), left + index * pitch - 1, top, 1, side);
    box(colour("own"), left, top + index * pitch - 1, side, 1);
  }
  // Tiny cells overlap, with the largest on top, so that one late rank among many can be seen.
  const spread = Math.max(0, 3 - pitch);
  for (const [row, column, value] of filled.sort((a, b) => a[2] - b[2])) {
    const [x, y] = [left + column * pitch, top + row * pitch];
    box(shade(ramp, level(value)), x - spread / 2, y - spread / 2, pitch - gap + spread, pitch - gap + spread);
    const ink = level(value) > 0.55 !== dark.matches ? "#fff" : "#1c2230";
    if (pitch >= 60) write(format(value), x + pitch / 2, y + pitch / 2, "center", ink);
  }
  for (const [name, place] of ticks(pitch)) {
    write(name, left + place, top - 10);
    write(name, left - 7, top + place, "right");
  }
  write(columnTitle, left + side / 2, 9);
  if (most > 0) {
    const x = left + side + 12;
    for (let y = 0; y < side; y++) box(shade(ramp, 1 - y / side), x, top + y, 10, 1);
    for (const part of [0, 0.5, 1]) {
      const value = isLog ? least * (most / least) ** part : Math.round(most * part);
      write(format(value), x + 15, top + 6 + (side - 12) * (1 - part), "left");
    }
  }
  pen.rotate(-Math.PI / 2);
  write(rowTitle, -top - side / 2, 8);
}

function timeChart(section) {
  const canvas = section.querySelector("canvas");
  const [left, top, depth] = [54, 10, 150];
  const width = canvas.clientWidth - left;
  const pitch = width / count;
  const { box, write } = surface(canvas, top + depth + 22, (x) => {
    const group = groups[Math.floor((x - left) / pitch)];
    const [own, mpi, wait] = group?.times.map(time) ?? [];
    return group && `${who(group)}${group.first === group.last ? "" : ", on average"}\n${own} outside MPI\n${mpi} working in MPI\n${wait} waiting`;
  });
  const longest = Math.max(5, ...groups.map(({ times }) => times[0] + times[1] + times[2]));
  const decade = 10 ** Math.floor(Math.log10(longest / 5));
  const step = decade * [1, 2, 5, 10].find((factor) => factor * decade >= longest / 5);
  for (let value = 0; value <= longest; value += step) {
    const y = top + depth * (1 - value / longest);
    box(colour("line"), left, y, width, 1);
    write(time(value), left - 7, y, "right");
  }
  const [bar, fills] = [pitch < 5 ? pitch : Math.min(pitch * 0.8, 120), ["own", "mpi", "wait"].map(colour)];
  groups.forEach(({ times }, index) => {
    let y = top + depth;
    times.forEach((value, part) => {
      const height = (depth * value) / longest;
      box(fills[part], left + (index + 0.5) * pitch - bar / 2, (y -= height), bar, height);
    });
  });
  for (const [name, place] of ticks(pitch)) write(name, left + place, top + depth + 13);
}

function draw() {
  const measure = +document.querySelector("[name=measure]:checked").value;
  const [traffic, waiting, chart] = ["traffic", "waiting", "time"].map((id) => document.getElementById(id));
  if (measure === 3) {
    heatMap(traffic, measure, bytes, BLUES, ["Origin", "Target"],
      (origin, target, cell) => `${origin} in the windows of ${target}\n${bytes(cell[3])}`);
  } else {
    heatMap(traffic, measure, [bytes, messages][measure], BLUES, ["Sender", "Receiver"],
      (from, to, cell) => `${from} to ${to}\n${bytes(cell[0])} in ${cell[1].toLocaleString()} messages`);
  }
  heatMap(waiting, 2, time, ORANGES, ["Rank that waited", "Rank that was late"],
    (waiter, late, cell) => `${waiter} waited for ${late}\n${time(cell[2])}`);
  timeChart(chart);
}

addEventListener("resize", draw);
addEventListener("change", draw);
dark.addEventListener("change", draw);
draw();
