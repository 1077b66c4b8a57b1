// The inspector acts only when it is told to, keeps what was typed, and shows what is true.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { statSync } from "node:fs";
import { tmpdir } from "node:os";
import { InspectorPage } from "./inspector_page.js";
import { launch, runChecks, serve } from "./support.js";

const { EXAMPLES, MCPFN } = process.env;
const browser = await launch();
const FIXTURE = { FIXTURE_PART: "inspected" };
const inspectFixture = (more) => InspectorPage.start(browser, `${EXAMPLES}/fixture`, ["inspect"], { ...FIXTURE, ...more });
const history = (ui) => ui.page.locator("#panels .line .gist").allTextContents();
const buttonOf = (ui, name, within) => ui.page.locator(within).getByRole("button", { name, exact: true }).first();

/** The second press comes when the page has had time to change. */
async function pressTwice(ui, target) {
  await target.click();
  await ui.page.waitForTimeout(500);
  await ui.page.mouse.down({ clickCount: 2 });
  await ui.page.mouse.up({ clickCount: 2 });
}

async function typeJson(ui, text) {
  await ui.tab("JSON");
  await ui.page.getByLabel("JSON", { exact: true }).clear();
  await ui.page.keyboard.type(text);
}

async function onlyDeliberateActs() {
  const ui = await inspectFixture();
  await ui.run("purge", { wait: "1000" });
  await ui.open("redeem");
  await ui.page.keyboard.type("a b");
  await ui.sees(".question", "Delete everything?");
  await buttonOf(ui, "Accept", "#questions").click({ trial: true });
  await ui.page.keyboard.type(" c d");
  assert.equal(await ui.input("code").inputValue(), "a b c d");
  await pressTwice(ui, buttonOf(ui, "Accept", "#questions"));
  await ui.sees(".question", "The backups too?");
  await ui.click("Decline", "#questions");
  await ui.open("purge");
  await ui.sees(".output", "true false");

  await ui.open("shapes");
  for (const text of ["a", "b", "c"]) {
    await ui.click("Add to list");
    await ui.page.keyboard.type(text);
  }
  await pressTwice(ui, buttonOf(ui, "Remove list 1", "#item"));
  await ui.input("last").fill("x");
  await pressTwice(ui, buttonOf(ui, "Call", "#item"));
  await ui.sees(".output", '["b","c"]');
  assert.equal((await history(ui)).length, 2);

  await ui.run("count", { steps: "10000" });
  await ui.sees(".output", /\d+ · counting/);
  await buttonOf(ui, "Cancel", "#panels").click({ delay: 100 });
  await ui.sees(".output .badge", "cancelled");
  await ui.end();
}

async function nothingTypedIsLost() {
  const ui = await inspectFixture();
  const json = ui.page.getByLabel("JSON", { exact: true });
  await ui.open("shapes");
  await typeJson(ui, '{"last": "x",}');
  await ui.tab("Form");
  await ui.sees(".editor > .problem", "SyntaxError");
  assert.equal(await json.inputValue(), '{"last": "x",}');
  await typeJson(ui, '{"last": "x", "list": {"a": 1}}');
  await ui.tab("Form");
  await ui.click("Call");
  await ui.problem("list", "must be an array");
  assert.match(await ui.input("list").inputValue(), /"a": 1/);

  await typeJson(ui, '{"last": "first"}');
  await ui.tab("Form");
  await ui.click("Call");
  await ui.input("last").fill("draft");
  await ui.click('call shapes {"last":"first"}', "#panels");
  await ui.sees(".output .sent", "first");
  assert.equal(await ui.input("last").inputValue(), "draft");

  await ui.input("when").selectOption("integer");
  await ui.page.getByLabel("when", { exact: true }).last().pressSequentially("2023-01-01");
  await ui.page.reload();
  await ui.click("Call");
  await ui.problem("when", "must be an integer");
  assert.equal(await ui.page.locator('[data-path="when"] input').inputValue(), "2023-01-01");
  await ui.look("unfinished");
  await ui.end();

  const asking = await InspectorPage.start(browser, `${EXAMPLES}/conformance`, ["inspect"]);
  await asking.run("test_elicitation", { message: "Who?" });
  await asking.input("username", "#questions").pressSequentially("ada");
  await asking.page.reload();
  assert.equal(await asking.input("username", "#questions").inputValue(), "ada");
  await asking.click("Decline", "#questions");
  for (const revision of ["2026-07-28", "2025-11-25"]) {
    await asking.chooseRevision(revision);
    await asking.run("test_sampling", { prompt: revision });
    await asking.click("Decline", "#questions");
    await asking.sees(".output", "The user declined");
  }
  await asking.end();
}

async function whatIsShownIsSent() {
  const ui = await inspectFixture();
  await ui.open("shapes");
  assert.equal(await ui.page.locator(".field label").first().textContent(), "last");
  for (const text of ['""', "null"]) {
    await typeJson(ui, `{"last":"x","text":${text},"number":5.0}`);
    await ui.tab("Form");
    assert.deepEqual([await ui.input("text").inputValue(), await ui.input("number").inputValue()], [text, "5.0"]);
    await ui.click("Call");
    await ui.tab("Messages");
    await ui.sees("#panels summary", `"text":${text},"number":5.0`);
  }
  await ui.tab("History");
  for (const [path, text, problem] of [["anything", '{"a":1,}', "not JSON"], ["number", "+9007199254740993", "must be a number"], ["number", "1e400", "too large"]]) {
    await ui.input(path).fill(text);
    await ui.click("Call");
    await ui.problem(path, problem);
    await ui.input(path).fill("");
  }
  assert.equal((await history(ui)).length, 2);

  await ui.open("either");
  await ui.page.getByLabel("Kind of arguments").selectOption("email");
  await ui.run("either", { email: "ada@example.com" });
  await ui.sees(".output", 'got {"email":"ada@example.com"}');
  await ui.run("ordered");
  await ui.tab("Raw");
  await ui.sees(".output pre", /"z": 1\.0,\s+"2024": 5,\s+"2023": 4/);
  await ui.end();
}

async function whatIsShownIsTrue() {
  const ui = await inspectFixture();
  await ui.run("count", { steps: "20" });
  await ui.run("count", { steps: "0" });
  await ui.page.locator("#panels .badge.done").nth(1).waitFor();
  await ui.page.reload();
  await ui.sees(".output .leaf", "result: 0");
  assert.deepEqual(await history(ui), ['call count {"steps":0}', 'call count {"steps":20}']);

  await ui.open("fixture://clock");
  await ui.click("Subscribe");
  await ui.sees("#item", "Updates: 0");
  await ui.run("tick");
  await ui.open("fixture://clock");
  await ui.page.locator("#panels .badge.done").nth(2).waitFor();
  await ui.sees(".output", "now");
  assert.equal((await history(ui)).length, 3);

  for (const end of [() => ui.click("Reconnect", "header"), () => ui.run("die")]) {
    await ui.sees("#state", /^connected/);
    await ui.run("purge");
    await ui.sees(".question");
    await end();
    await ui.page.locator(".question, #panels .badge.running").first().waitFor({ state: "detached" });
  }
  await ui.page.locator("#panels .line", { hasText: '"steps":0' }).getByText("Run again").click();
  await ui.sees(".output .failure", "not connected");
  await ui.click("Reconnect", "header");
  await ui.sees(".output", "The result will appear here.");
  assert.equal(await ui.page.locator("#trouble").textContent(), "");
  await ui.open("fixture://clock");
  await ui.sees("#item", "Updates: 0");
  await ui.end();

  const server = await serve(`${EXAMPLES}/conformance`, ["--http", "0"]);
  const remote = await InspectorPage.start(browser, MCPFN, ["inspect", server.url]);
  await remote.run("slow_compute", { seconds: "600" });
  await remote.sees(".output", "Task ");
  server.child.kill("SIGKILL");
  // The task alone would be asked after for half a minute.
  await remote.page.locator("#state", { hasText: "closed" }).waitFor({ timeout: 15_000 });
  await remote.sees(".output .badge", "error");
  await remote.end();
}

async function largeThings() {
  const ui = await inspectFixture({ FIXTURE_CROWDED: "1" });
  const { keyboard } = ui.page;
  await ui.sees("#list a");
  await keyboard.press("/");
  await keyboard.type("list");
  assert.equal(await ui.page.locator("#list a").first().textContent(), "list");
  for (let presses = 0; presses < 205; presses++) await keyboard.press("ArrowDown");
  const focused = ui.page.locator("#list a:focus span").first();
  assert.match(await focused.textContent(), /_203$/);
  assert.ok(await focused.evaluate((name) => name.scrollWidth <= name.clientWidth), "a long name is shown whole");

  await ui.page.locator("#search").fill("columns");
  await ui.run("columns");
  await ui.click("Widen");
  const table = ui.page.locator(".scrolls");
  assert.ok(await table.evaluate((box) => box.scrollWidth <= box.clientWidth), "all ten columns show");
  await table.evaluate((box) => box.scrollBy(0, 400));
  assert.ok(Math.abs((await table.locator("th").first().boundingBox()).y - (await table.boundingBox()).y) < 2, "the header stays");
  await ui.look("wide");
  await ui.tab("Log");
  await ui.sees("#panels pre", /^red alert$/);

  await ui.page.locator("#search").fill("annual");
  await ui.run("fixture://reports/annual");
  const [download] = await Promise.all([ui.page.waitForEvent("download"), ui.click("Save")]);
  assert.deepEqual([download.suggestedFilename(), statSync(await download.path()).size], ["annual.md", 5_000_000]);
  await ui.end();
}

async function events() {
  const ui = await InspectorPage.start(browser, `${EXAMPLES}/events`, ["inspect"], { MCPFN_SQLITE_PATH: `${tmpdir()}/inspected-${process.pid}` });
  await ui.run("comment_added", { project: "site" });
  await ui.sees(".output", "No event has come yet.");
  await ui.run("comment", { project: "site", text: "Hello there" });
  await ui.open("comment_added");
  await ui.sees(".output", "Hello there");
  await ui.end();
}

/** Each question gets the same answer on the page and at the terminal. */
async function copiedCommands() {
  const ui = await InspectorPage.start(browser, `${EXAMPLES}/conformance`, ["inspect"]);
  const { page } = ui;
  await ui.sees("#list a");
  const tools = await page.locator("#list section").first().locator("a").evaluateAll((all) => all.map((link) => link.title));
  assert.ok(tools.length > 30);
  /** Fills in the required fields, and gives the lines that a terminal would take. */
  async function complete(within) {
    const lines = [];
    for (const field of await page.locator(`${within} .field`).all()) {
      const [needs, path] = [await field.locator(".hint").first().textContent(), await field.getAttribute("data-path")];
      const text = !needs.includes("required") && path !== "confirm" ? "" : needs.includes("boolean") ? "true" : /integer|number/.test(needs) ? "1" : "a";
      if (text) await (text === "true" ? ui.input(path, within).selectOption(text) : ui.input(path, within).fill(text));
      lines.push(text);
    }
    return lines.length > 0 ? lines : ["y"];
  }
  for (const [revision, names] of [["", tools], ["2025-06-18", ["test_sampling", "test_input_required_result_list_roots", "test_audio_content"]]]) {
    if (revision) await ui.chooseRevision(revision);
    for (const name of names) {
      await ui.open(name);
      await complete("#item");
      const before = (await history(ui)).length;
      await ui.click("Call");
      if (await buttonOf(ui, "Send anyway", "#item").isVisible()) await ui.click("Send anyway");
      await page.locator("#panels .line").nth(before).waitFor();
      const typed = [];
      for (;;) {
        await page.locator(".question, #panels .line:first-child .badge:not(.running)").first().waitFor();
        const [question] = await page.locator(".question").elementHandles();
        if (!question) break;
        if ((await question.textContent()).includes("which folders")) {
          await ui.click("Add to roots", "#questions");
          await page.keyboard.type(`file://${tmpdir()}`);
        } else typed.push(...(await complete("#questions")));
        await ui.click("Accept", "#questions");
        await question.waitForElementState("hidden");
      }
      await ui.click("Copy as a command");
      const command = await page.evaluate(() => navigator.clipboard.readText());
      assert.equal(command.includes(`--revision ${revision}`), revision !== "");
      const done = spawnSync("sh", ["-c", `${command} --json`], { input: `${typed.join("\n")}\n`, encoding: "utf8" });
      if (await page.getByRole("tab", { name: "Raw" }).count()) {
        await ui.click("Copy", ".output");
        const [shown, printed] = [await page.evaluate(() => navigator.clipboard.readText()), done.stdout].map((text) => {
          const { content, structuredContent, isError } = JSON.parse(text || "{}");
          return JSON.stringify({ content, structuredContent, isError }).replace(/reference \w+/gi, "");
        });
        assert.equal(printed, shown, `${command}\n${done.stderr}`);
      } else {
        assert.ok(done.status !== 0 && done.stderr.includes(await page.locator(".output .failure pre").first().textContent()), `${command}\n${done.stderr}`);
      }
    }
  }
  await ui.end();
}

await runChecks(browser, [onlyDeliberateActs, nothingTypedIsLost, whatIsShownIsSent, whatIsShownIsTrue, largeThings, events, copiedCommands]);
