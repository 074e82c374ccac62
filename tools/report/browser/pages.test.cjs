// The pages in a real browser. Run by .ci/groups/browser.sh, which sets WARPSIM and CHROMIUM.
// If SCREENSHOTS names a folder, a picture of each page goes there.
"use strict";
const assert = require("node:assert/strict");
const { spawnSync } = require("node:child_process");
const fs = require("node:fs");
const os = require("node:os");
const path = require("node:path");
const { after, before, test } = require("node:test");
const { pathToFileURL } = require("node:url");
const { chromium } = require("playwright-core");

const HOSTILE = `<img src=x onerror=alert(1)>"'&amp;<script>alert(2)<!--é`;
const root = path.resolve(__dirname, "../../..");
const folder = fs.mkdtempSync(path.join(os.tmpdir(), "warpsim-pages-"));
const file = (...names) => path.join(folder, ...names);
let browser;

function warpsim(args, status = 0) {
  const done = spawnSync(process.env.WARPSIM, args, { cwd: folder, encoding: "utf8" });
  assert.equal(done.status, status, done.stderr);
}

before(async () => {
  for (const name of [HOSTILE, "plain"]) {
    fs.cpSync(path.join(root, "workloads/builtin/mandelbrot"), file(name), { recursive: true });
    fs.copyFileSync(path.join(root, "tools/warpsim/tests/cli/small/mandelbrot.ron"), file(name, "workload.ron"));
  }
  const ptx = file(HOSTILE, "kernel.ptx");
  fs.writeFileSync(ptx, fs.readFileSync(ptx, "utf8").replace("ret;", `ret; // </td></script>${HOSTILE}`));
  browser = await chromium.launch({
    executablePath: process.env.CHROMIUM,
    args: ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"],
  });
});

after(async () => {
  await browser?.close();
  fs.rmSync(folder, { recursive: true });
});

// Opens the report of `input`, lets `use` work with it, and checks what holds for every page.
async function withReport(input, use) {
  warpsim(["report", input, "--out", `${input}.html`]);
  const page = await browser.newPage({ viewport: { width: 1240, height: 900 } });
  page.setDefaultTimeout(120000);
  const [url, trouble] = [pathToFileURL(file(`${input}.html`)).href, []];
  page.on("pageerror", (error) => trouble.push(error.message));
  page.on("console", (message) => trouble.push(message.text()));
  page.on("dialog", (dialog) => (trouble.push("a dialog"), dialog.dismiss()));
  page.on("request", (request) => request.url() === url || trouble.push(request.url()));
  await page.goto(url);
  if (process.env.SCREENSHOTS) {
    await page.screenshot({ path: path.join(process.env.SCREENSHOTS, `${input}.png`), fullPage: true });
  }
  await use(page);
  assert.deepEqual(await page.evaluate(flaws), []);
  assert.deepEqual(trouble, []);
  await page.close();
}

// Runs in the page.
function flaws() {
  const found = [];
  document.querySelectorAll("details").forEach((it) => (it.open = true));
  const strayImage = document.querySelector('img:not([src^="data:image/png;"])');
  if (strayImage || document.scripts.length !== 1) found.push("a name became markup");
  if ([...document.images].some((it) => it.naturalWidth === 0)) found.push("a picture does not load");
  if (document.documentElement.scrollWidth > innerWidth) found.push("the page is too wide");
  for (const svg of document.querySelectorAll("svg")) {
    const frame = svg.getBoundingClientRect();
    for (const text of svg.querySelectorAll("text:not(:empty)")) {
      const box = text.getBoundingClientRect();
      const beyond = [frame.left - box.left, box.right - frame.right, frame.top - box.top, box.bottom - frame.bottom];
      if (Math.max(...beyond) > 1) found.push(`"${text.textContent}" is cut off in "${svg.ariaLabel}"`);
    }
  }
  return found;
}

// Saves the first chart, and checks that the file is an SVG with the same text.
async function saveChart(page) {
  const [download] = await Promise.all([page.waitForEvent("download"), page.locator("button.save").first().click()]);
  assert.match(download.suggestedFilename(), /^[\w-]+\.svg$/);
  const [saved, shown] = await page.evaluate((text) => {
    const svg = new DOMParser().parseFromString(text, "image/svg+xml").documentElement;
    return [svg instanceof SVGSVGElement && svg.textContent, document.querySelector("svg").textContent];
  }, fs.readFileSync(await download.path(), "utf8"));
  assert.equal(saved, shown);
  return saved;
}

const tableIn = (page, section) => page.locator(`h2:text-is("${section}") ~ .table`).first();

// Clicks a heading, and returns the cells below it.
async function sortBy(table, heading) {
  const cell = table.locator(`th:text-is("${heading}")`);
  await cell.click();
  return cell.evaluate((th) => [...th.closest("table").tBodies[0].rows].map((row) => row.cells[th.cellIndex].textContent));
}

test("a run", async () => {
  warpsim(["run", HOSTILE, "--config", "gtx480-termination", "--json", "run.json"]);
  await withReport("run.json", async (page) => {
    assert.equal(await page.title(), `${HOSTILE} on gtx480-termination`);
    assert.match(await saveChart(page), /Share of issue slots/);
    const listing = tableIn(page, "Code");
    await sortBy(listing, "issues");
    const { lines } = JSON.parse(fs.readFileSync(file("run.json"))).kernels[0];
    const expected = lines.map((it) => it.issues).sort((a, b) => b - a);
    const shown = (await sortBy(listing, "issues")).slice(0, lines.length);
    assert.deepEqual(shown.map((it) => Number(it.replaceAll(",", ""))), expected);
    await listing.locator("input").fill("onerror");
    assert.deepEqual(await listing.locator(".code").allTextContents(), [`  ret; // </td></script>${HOSTILE}`]);
  });
});

test("a comparison", async () => {
  fs.writeFileSync(file(`${HOSTILE}.ron`), '(base: "gtx480-pwr")');
  const configs = `gtx480,${HOSTILE}.ron,gtx480-termination`;
  warpsim(["compare", HOSTILE, "plain", "--configs", configs, "--json", "compare.json"]);
  await withReport("compare.json", async (page) => {
    assert.ok((await saveChart(page)).includes(HOSTILE));
    const speedups = (await sortBy(tableIn(page, "Runs"), "speed-up")).map(parseFloat);
    assert.deepEqual(speedups, speedups.toSorted((a, b) => a - b));
    assert.ok(speedups.length === 6 && speedups[0] < speedups[5]);
  });
});

test("a sweep with failed points", async () => {
  const axes = '{"sm.count": [0, 1, 2, 10], "sm.scheduler": [Gto, Lrr]}';
  fs.writeFileSync(file("sweep.ron"), `Sweep(workloads: [${JSON.stringify(HOSTILE)}, "plain"], axes: ${axes})`);
  warpsim(["sweep", "sweep.ron", "--out", "sweep"], 1);
  await withReport("sweep", async (page) => {
    assert.match(await page.locator(".findings strong").textContent(), /^Fastest: sm.count = 10/);
    await saveChart(page);
    const points = tableIn(page, "All points");
    assert.deepEqual([...new Set(await sortBy(points, "sm.count"))], ["0", "1", "2", "10"]);
    await sortBy(points, "time");
    assert.deepEqual((await sortBy(points, "time")).map(Boolean), [...Array(12).fill(true), ...Array(4).fill(false)]);
  });
});

test("a sweep with more rows than are shown", async () => {
  // Made-up figures, in the folder of a real sweep: simulating them would take too long.
  const stored = path.join(root, "tools/warpsim/tests/cli/sweep/format-1");
  const manifest = JSON.parse(fs.readFileSync(path.join(stored, "sweep-manifest.json")));
  manifest.axes = [..."abcdef"].map((name) => ({ name, values: ["1", "2", "4", "8", "16"] }));
  const rows = ["workload,a,b,c,d,e,f,status,cycles,energy_joules,simulated_seconds,loss"];
  manifest.points = Array.from({ length: 5 ** 6 }, (_, index) => {
    const values = manifest.axes.map((_, axis) => Math.floor(index / 5 ** axis) % 5);
    const cycles = 20000 - index;
    const costs = [cycles, 1 + values[5] + values[1] / 3, cycles / 7e8, values[2] / 50];
    rows.push([manifest.workloads[0], ...values.map((it) => 2 ** it), "ok", ...costs].join());
    return { ...manifest.points[0], values };
  });
  fs.mkdirSync(file("large"));
  fs.writeFileSync(file("large", "sweep-manifest.json"), JSON.stringify(manifest));
  fs.writeFileSync(file("large", "results.csv"), rows.join("\n"));
  await withReport("large", async (page) => {
    const points = tableIn(page, "All points");
    const cycles = await sortBy(points, "cycles");
    assert.deepEqual([cycles.length, cycles[0]], [1000, "4,376"]);
    await points.locator(".more").click();
    assert.equal(await points.locator("output").textContent(), "2,000 of 15,625 rows");
  });
});
