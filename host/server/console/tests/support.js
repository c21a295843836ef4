// A real server on a copy of `project`, and Chromium. `tests/e2e/console.rs` sets the variables that this reads.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdirSync, mkdtempSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import axe from "axe-core";
import { chromium } from "playwright-core";

const { SPRAG_BINARY, SPRAG_COMPILED, CHROMIUM } = process.env;
const EXAMPLES = join(import.meta.dirname, "../../../../examples");
export const ADMIN = "the-token-of-the-consoles-tests";

export async function serve() {
  const dir = mkdtempSync(join(tmpdir(), "sprag-console-"));
  cpSync(join(import.meta.dirname, "project"), dir, { recursive: true });
  for (const [example, name] of [
    ["saga", "order"],
    ["loan", "loan"],
    ["shop", "quote"],
  ]) {
    cpSync(join(EXAMPLES, example, `processes/${name}.yaml`), join(dir, `processes/${name}.yaml`));
  }
  for (const name of ["inventory", "ledger", "probe"]) {
    cpSync(process.env[`SPRAG_${name.toUpperCase()}`], join(dir, `${name}.wasm`));
  }
  mkdirSync(join(dir, ".sprag"));
  symlinkSync(SPRAG_COMPILED, join(dir, ".sprag/cache"));
  const options = { cwd: dir, env: { SPRAG_TOKEN: ADMIN, SPRAG_LOG: "error" }, stdio: ["ignore", "pipe", "inherit"] };
  const child = spawn(SPRAG_BINARY, ["serve", "--listen", "127.0.0.1:0"], options);
  const exited = once(child, "exit");
  const [line] = await Promise.race([once(createInterface(child.stdout), "line"), exited]);
  const url = line.replace("listening on ", "");

  /** A body that is a string is sent as it is. */
  async function text(request, body) {
    const [method, target] = request.split(" ");
    const headers = { Authorization: `Bearer ${ADMIN}` };
    const response = await fetch(`${url}/v1${target}`, {
      method,
      headers,
      body: typeof body === "string" ? body : JSON.stringify(body),
    });
    const answer = await response.text();
    assert.ok(response.ok, `${request}: ${answer}`);
    return answer;
  }
  const ask = async (request, body) => JSON.parse((await text(request, body)) || "null");
  return {
    url,
    dir,
    exited,
    text,
    ask,
    start: (process, id, input, wait = "0s") =>
      ask(`POST /processes/${process}/instances?id=${encodeURIComponent(id)}&wait=${wait}`, input),
    settled: (id) => ask(`GET /instances/${encodeURIComponent(id)}?wait=30s`),
    token: async (user, ...roles) => (await ask("POST /tokens", { user, roles })).token,
    async end() {
      child.kill("SIGKILL");
      await exited;
      rmSync(dir, { recursive: true });
    },
  };
}

export function launch() {
  const executablePath = CHROMIUM ?? execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
}

/** A page that has signed in. Its `mishaps` are errors, breaches of the policy, and requests that should not be. */
export async function signIn(browser, url, token = ADMIN, options = {}) {
  const context = await browser.newContext({ viewport: { width: 1360, height: 860 }, locale: "en-GB", ...options });
  const page = Object.assign(await context.newPage(), { mishaps: [] });
  const [home, { origin }] = [url.split("#")[0], new URL(url)];
  page.setDefaultTimeout(30_000);
  page.on("pageerror", (error) => page.mishaps.push(error.stack));
  page.on("dialog", (dialog) => page.mishaps.push(`a script ran: ${dialog.message()}`));
  page.on("console", (message) => {
    if (message.type() === "error" && !message.text().startsWith("Failed to load")) page.mishaps.push(message.text());
  });
  page.on("request", (request) => {
    if (!request.url().startsWith(origin) || request.url().includes(token)) page.mishaps.push(request.url());
  });
  page.visit = async (fragment, text) => {
    await page.goto(`${home}#${fragment}`);
    await page.sees(text);
  };
  page.sees = (text) => page.getByRole("main").getByText(text).filter({ visible: true }).first().waitFor();
  page.press = (name, within = page) => within.getByRole("button", { name, exact: true }).click();
  page.dialog = page.getByRole("dialog");
  await page.goto(url);
  await page.getByLabel("Token").fill(token);
  await page.keyboard.press("Enter");
  await page.getByRole("navigation", { name: "Main" }).waitFor();
  return page;
}

/** What axe finds that is serious or worse. */
export async function violations(page) {
  await page.evaluate(`if (!window.axe) { ${axe.source} }`);
  const { violations } = await page.evaluate("axe.run({ resultTypes: ['violations'] })");
  const serious = violations.filter(({ impact }) => ["serious", "critical"].includes(impact));
  return serious.flatMap(({ id, nodes }) =>
    nodes.map((node) => `${id}: ${node.html.slice(0, 150)} ${node.failureSummary}`),
  );
}

/** Gives the server something of everything. */
export async function fill({ ask, start, settled }) {
  for (const [sku, count] of Object.entries({ pen: 9000, ink: 350, notebook: 12 }))
    await ask(`PUT /state/stock/${sku}`, count);
  for (const account of ["ada", "grace", "northwind"]) await ask(`PUT /state/accounts/${account}`, 5_000_000);
  for (let n = 0; n < 9; n++) {
    await start("order", `order-${1040 + n}`, {
      customer: "ada",
      sku: n === 3 ? "notebook" : "pen",
      count: 20,
      cents: 3980,
    });
  }
  await start("loan", "loan-77", { applicant: "ada", amount: 12000 });
  await start("expense", "claim-301", {
    employee: "ada",
    amount: 184.5,
    category: "travel",
    purpose: "Train to the Hamburg warehouse",
  });
  await start("expense", "claim-302", { employee: "linus", amount: 1299, category: "equipment" });
  await start("payout", "payout-11", { account: "northwind", cents: 125000 }, "30s");
  await start("payout", "payout-12", { account: "contoso", cents: 48000 }, "30s");
  await start("payout", "payout-13", { account: "northwind", cents: 9100, iban: "1203 0000 0000" }, "30s");
  await start("payout", "payout-14", { account: "fabrikam", cents: 2250 }, "30s");
  await ask("POST /channels/shipped/messages?key=order-1040", { parcel: "JD0146" });
  await settled("order-1040");
  await start("stocktake", "stocktake-north", { shelves: 40, ms: 500_000 });
}

/** Each screen: its name, its URL, and some text that it has once it has loaded. */
export async function screens({ ask }) {
  const task = (await ask("GET /tasks?instance=claim-301")).items[0].id;
  return [
    ["overview", "/overview", "Time in a call"],
    ["processes", "/processes", /\d waiting/],
    ["process", "/processes/order?step=ship", /\d waiting/],
    ["process-parallel", "/processes/loan", "1 waiting"],
    ["start", "/processes/expense/start", "Receipts"],
    ["instances", "/instances", "payout-14"],
    ["instance", "/instances/payout-12", "Transaction 2"],
    ["instance-failed", "/instances/payout-13", "an IBAN begins"],
    ["instance-undone", "/instances/order-1043?view=data", "Output"],
    ["instance-children", "/instances/payout-11?view=children", /^[0-9a-f-]{36}$/],
    ["repair", "/repair", "payout-14"],
    ["task", `/tasks/${task}`, "Cost centre"],
    ["messages", "/messages", "payout-12"],
    ["state", "/state/stock?key=ink", "Edit"],
    ["plugins", "/plugins", "accounts"],
    ["catalogue", "/plugins/catalogue", "Renders invoices"],
    ["nodes", "/nodes", "warehouse.sleep"],
    ["soft-stop", "/nodes/stop", "Finish the cycle"],
    ["missing", "/instances/none", "There is no instance"],
  ];
}
