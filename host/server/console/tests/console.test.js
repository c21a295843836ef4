// Drives the console as its users do, and checks with the API what came of it.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { ADMIN, fill, launch, screens, serve, signIn, violations } from "./support.js";

let browser;
let server;
before(async () => {
  [browser, server] = await Promise.all([launch(), serve()]);
  await fill(server);
});
after(() => Promise.all([browser?.close(), server?.end()]));

async function visiting(steps, { url = server.url, token, ...options } = {}) {
  const page = await signIn(browser, url, token, options);
  try {
    await steps(page);
    assert.deepEqual(page.mishaps, []);
  } finally {
    await page.context().close();
  }
}

const status = async (id) => (await server.ask(`GET /instances/${id}`)).status;
const description = (field) =>
  field.evaluate((it) => document.getElementById(it.getAttribute("aria-describedby")).textContent);
const done = (page, text) => page.getByRole("status").getByText(text).waitFor();

test("the front end's types are those of the API", async () => {
  const [input, home] = [await server.text("GET /openapi.json"), join(import.meta.dirname, "..")];
  const made = execFileSync(process.execPath, ["types.js"], { input, cwd: home, encoding: "utf8" });
  assert.equal(readFileSync(join(home, "src/api/schema.d.ts"), "utf8"), made);
});

test("the page is small, has a strict policy, and gives other sites nothing to act with", async () => {
  const response = await fetch(server.url);
  const policy = response.headers.get("content-security-policy");
  assert.ok((await response.arrayBuffer()).byteLength < 300 * 1024);
  assert.match(policy, /^default-src 'none';.* frame-ancestors 'none'/);
  assert.doesNotMatch(policy, /unsafe|\*|http/);
  assert.equal((await fetch(server.url, { headers: { "If-None-Match": response.headers.get("etag") } })).status, 304);
  await visiting(async (page) => {
    assert.deepEqual(await page.context().cookies(), []);
    assert.ok(!page.url().includes(ADMIN));
    assert.equal(await page.evaluate(() => fetch("/v1/archive", { method: "POST" }).then((it) => it.status)), 401);
  });
});

for (const [look, options] of Object.entries({
  "in the light": {},
  "in the dark on a phone": { colorScheme: "dark", viewport: { width: 360, height: 740 }, isMobile: true },
})) {
  test(`each screen has its own URL, fits, and has no serious violation ${look}`, () =>
    visiting(async (page) => {
      const found = [];
      const inspect = async (name) => {
        found.push(...(await violations(page)).map((violation) => `${name}: ${violation}`));
        const width = await page.evaluate(() => document.documentElement.scrollWidth);
        if (width > page.viewportSize().width) found.push(`${name} is ${width} wide`);
      };
      for (const [name, fragment, text] of await screens(server)) {
        await page.visit(fragment, text);
        await inspect(name);
      }
      await page.visit("/instances/payout-12", "Repair…");
      await page.reload();
      await page.press("Repair…");
      await page.dialog.waitFor();
      await inspect("a dialog");
      await page.keyboard.press("Escape");
      await page.press("Sign out");
      await inspect("signing in");
      assert.deepEqual(found, []);
    }, options));
}

test("a manager sees only tasks, and approves one by keyboard with errors beside their fields", async () =>
  visiting(
    async (page) => {
      assert.deepEqual(await page.getByRole("navigation", { name: "Main" }).getByRole("link").allTextContents(), [
        "Tasks",
      ]);
      await page.visit("/instances", "your roles do not open it");
      await page.visit("/tasks", "linus claims");
      assert.equal(await page.getByText("Review loan").count(), 0);
      await page.getByRole("link", { name: /linus claims/ }).press("Enter");
      await page.getByRole("button", { name: "Claim" }).waitFor();
      for (const key of ["Tab", "Enter"]) await page.keyboard.press(key);
      await done(page, "The task is yours");
      await page.getByLabel("Cost centre").press("Enter");
      await page.sees("Choose one");
      await page.locator("[type=radio]:focus").waitFor();
      for (const key of ["Space", "Tab"]) await page.keyboard.press(key);
      await page.keyboard.type("sales\n");
      await page.sees("expected format");
      assert.match(await description(page.getByLabel("Cost centre")), /expected format/);
      await page.getByLabel("Cost centre").fill("EN-210");
      await page.getByLabel("Pay no more than").fill("1,000");
      await page.keyboard.press("Enter");
      await page.sees("Type a number");
      await page.getByLabel("Pay no more than").fill(" 12345678901234567890.50");
      await page.keyboard.press("Enter");
      await done(page, "The task is completed");
      const output = '"output":{"approved":true,"costCentre":"EN-210","limit":12345678901234567890.50}';
      assert.ok((await server.text("GET /instances/claim-302?wait=30s")).includes(output));
    },
    { token: await server.token("grace", "managers") },
  ));

test("a stopped step is repaired with edited input, and its screen follows", () =>
  visiting(async (page) => {
    await server.start("payout", "edit-1", { account: "nobody", cents: 700 }, "30s");
    await page.visit("/instances/edit-1", "700 cents are due");
    await page.getByRole("link", { name: /^pay call.*stopped/ }).waitFor();
    await page.press("Repair…");
    const input = page.dialog.getByLabel("Input");
    assert.deepEqual(JSON.parse(await input.inputValue()), { account: "nobody", amount: 700 });
    await input.fill('{"account": "grace", "amount": 700');
    await page.press("Retry the step");
    await page.dialog.getByText("The input is not JSON").waitFor();
    await input.fill('{"account": "grace", "amount": 700}');
    await page.press("Retry the step");
    await page.locator(".title").getByText("completed").waitFor();
    await page.locator(".step.passed", { hasText: "remit" }).waitFor();
    assert.equal(await server.ask("GET /state/accounts/grace"), 4_999_300);
  }));

test("a selection is repaired or ended, but only after a question", () =>
  visiting(async (page) => {
    const ids = ["many-1", "many-2", "many-3"];
    for (const id of ids) await server.start("payout", id, { account: "nobody", cents: 1 }, "30s");
    await page.visit("/repair", "many-3");
    for (const id of ids.slice(0, 2)) await page.getByLabel(`Select ${id}`).check();
    await page.press("Terminate");
    await page.press("Go back");
    await page.press("Repair…", page.locator(".selection"));
    await page.dialog.getByLabel("Skip").check();
    await page.press("Skip them");
    await done(page, "Repaired 2 instances");
    for (const id of ids.slice(0, 2)) assert.equal((await server.settled(id)).status, "completed");

    await page.visit("/instances?id=many-&status=stopped", "many-3");
    await page.getByLabel("Select all on this page").check();
    await page.press("Cancel");
    assert.equal(await status("many-3"), "stopped");
    await page.press("Cancel it");
    await page.sees("No instance matches");
    assert.equal((await server.settled("many-3")).status, "cancelled");
  }));

test("markup stays text, and a large number keeps its digits", () =>
  visiting(async (page) => {
    const text = '<img src=x onerror="alert(1)"><b>bold</b></script>';
    const [id, large] = [`${text}/?#%`, "123456789012345678901234567890"];
    const at = (path, name) => `${path}/${encodeURIComponent(name)}`;
    await server.start("crash", id, `{"text": ${JSON.stringify(text)}, ${JSON.stringify(text)}: ${large}}`, "30s");
    await server.start(
      "expense",
      "marked",
      `{"employee": ${JSON.stringify(text)}, "amount": ${large}, "category": "other"}`,
      "1s",
    );
    await server.ask(`PUT ${at(at("/state", text), text)}`, large);
    const task = (await server.ask("GET /tasks?instance=marked")).items[0].id;
    for (const [fragment, ...texts] of [
      [at("/instances", id), "What the activity printed", text],
      [`${at("/instances", id)}?view=data`, large, text],
      ["/instances?process=crash", text],
      ["/repair", text],
      [`/tasks/${task}`, `claims €${large}`, text],
      [at("/state", text), large, text],
      ["/plugins/catalogue?words=escapes", "<b>markup</b>"],
    ]) {
      await page.visit(fragment, texts[0]);
      await page.sees(texts.at(-1));
      assert.equal(await page.locator("body img, body b").count(), 0, fragment);
    }
  }));

test("a process is started from its form, and a message moves another on", () =>
  visiting(async (page) => {
    await page.visit("/processes/expense/start", "Receipts");
    await page.getByLabel("Employee").fill("ada");
    await page.getByLabel("Amount").fill("59.90");
    await page.getByLabel("Category").selectOption({ label: "meals" });
    await page.press("Add to Receipts");
    await page.getByLabel("Number").fill("0");
    await page.getByLabel("Instance id").fill("lunch");
    await page.press("Start");
    await page.sees("must be at least");
    assert.match(await description(page.getByLabel("Number")), /must be at least 1/);
    await page.getByLabel("Number").fill("7");
    await page.press("Start");
    await page.sees("ada claims €59.90 for meals");
    const input = '"input":{"employee":"ada","amount":59.90,"category":"meals","receipts":[{"number":7}]}';
    assert.ok((await server.text("GET /instances/lunch")).includes(input));

    await page.visit("/instances/order-1041", "It waits for a message");
    await page.getByRole("link", { name: "Send one" }).click();
    await page.getByLabel("Data").fill('"JD01"');
    await page.press("Send");
    await done(page, "Sent on shipped");
    assert.equal((await server.settled("order-1041")).output.parcel, "JD01");
  }));

test("the path has only what ran, and a form with conditions loses nothing that was typed", () =>
  visiting(async (page) => {
    await server.start("maze", "maze-1", null);
    await page.visit("/instances", "maze-1");
    await page.getByLabel("Id", { exact: true }).pressSequentially("maze-1\n");
    await page.locator(".step.wait", { hasText: "ask" }).waitFor();
    await page.locator(".step.passed", { hasText: "race" }).waitFor();
    assert.deepEqual(await page.locator(".step.passed strong").allTextContents(), ["loop", "pick", "race", "ask"]);
    assert.equal(await page.locator(".point.pass.passed").count(), 2);
    assert.equal(await page.locator(".edge.repeat.passed").count(), 0);

    await page.getByRole("link", { name: "Find the way out", exact: true }).click();
    await page.getByRole("cell", { name: "right" }).waitFor();
    await page.getByLabel("No", { exact: true }).check();
    await page.goBack();
    await page.goForward();
    await page.getByLabel("Day").pressSequentially("03");
    await page.press("Complete");
    await page.sees("This is incomplete");
    await page.getByLabel("Day").fill("2031-03-05");
    await page.press("Complete");
    await page.sees("This is needed");
    assert.match(await description(page.getByLabel("Reason")), /needed/);
    await page.getByLabel("Reason").fill("dark");
    await page.press("Complete");
    await done(page, "The task is completed");
    assert.deepEqual((await server.settled("maze-1")).output, { found: false, day: "2031-03-05", reason: "dark" });
  }));

test("state is edited, but not over a change that came meanwhile", () =>
  visiting(async (page) => {
    await server.ask("PUT /state/notes/a%2Fb", 1);
    await page.visit("/state/notes?key=a%2Fb", "Edit");
    await page.press("Edit");
    await page.dialog.getByLabel("Value").fill("3");
    await server.ask("PUT /state/notes/a%2Fb", 2);
    await page.press("Save");
    await page.dialog.getByText("has changed since").waitFor();
    await server.ask("PUT /state/notes/a%2Fb", 1);
    await page.press("Save");
    await done(page, "Saved a/b");
    assert.equal(await server.ask("GET /state/notes/a%2Fb"), 3);
  }));

test("a viewer is offered nothing to press, and is signed out when the token is revoked", async () => {
  const { id, token } = await server.ask("POST /tokens", { user: "audit", roles: ["viewer"] });
  await visiting(
    async (page) => {
      await page.visit("/instances/payout-14", "Where it is");
      assert.equal(await page.getByRole("button", { name: /Repair|Cancel|Terminate/ }).count(), 0);
      await server.ask(`DELETE /tokens/${id}`);
      await page.getByLabel("Token").fill("guess");
      await page.press("Sign in");
      await page.getByText("The token is not known").waitFor();
    },
    { token },
  );
});

test("a soft stop is watched, and hurried by interrupting what runs", async (t) => {
  const own = await serve();
  t.after(own.end);
  for (const id of ["first", "second", "queued"]) await own.start("stocktake", id, { shelves: 9, ms: 500_000 });
  await visiting(
    async (page) => {
      await page.visit("/nodes/stop", "warehouse.sleep");
      await page.getByLabel("Finish the step").check();
      await page.getByLabel("Time-out", { exact: true }).fill("10m");
      await page.press("Stop this node…");
      await page.press("Stop the node");
      await page.locator("[aria-current=step]", { hasText: "Blocking" }).waitFor();
      assert.equal((await own.ask("GET /node")).soft_stop.completion, "finish-step");
      assert.deepEqual(await violations(page), []);
      await page.press("Interrupt", page.getByRole("row", { name: "first" }));
      await page.press("Interrupt it");
      await done(page, "Interrupted first");
      await page.press("Terminate", page.getByRole("row", { name: "second" }));
      await page.press("Terminate it");
      await page.sees("stopped in good order");
      assert.equal((await own.exited)[0], 0);
    },
    { url: own.url },
  );
  const listed = execFileSync(process.env.SPRAG_BINARY, ["list", "--json"], { cwd: own.dir, env: {} });
  assert.deepEqual(
    JSON.parse(listed).items.map((it) => `${it.id} ${it.status}`),
    ["queued halted", "second terminated", "first halted"],
  );
});

test("it works under a service's prefix", () =>
  visiting((page) => page.visit("/processes/nested", "Nothing in it forces a boundary"), {
    url: process.env.SPRAG_NESTED,
  }));
