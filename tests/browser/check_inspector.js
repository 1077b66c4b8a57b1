// Uses each part of the inspector: on our examples, on a fixture, and on the official reference server.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { request } from "node:http";
import { tmpdir } from "node:os";
import { setTimeout } from "node:timers/promises";
import { InspectorPage } from "./inspector_page.js";
import { launch, runChecks, serve } from "./support.js";

const { EXAMPLES, MCPFN, NODE_MODULES } = process.env;
const browser = await launch();
const inspect = (example, variables) => InspectorPage.start(browser, `${EXAMPLES}/${example}`, ["inspect"], variables);
const inspectFixture = () => inspect("fixture", { FIXTURE_PART: "inspected" });

async function listsAndKeyboard() {
  const ui = await inspect("employees");
  await ui.sees("#item h1", "employee-mcp");
  for (const group of ["Tools", "Resources", "Prompts"]) await ui.sees("#list h2", group);
  await ui.look("overview");

  const { keyboard } = ui.page;
  await keyboard.press("/");
  await keyboard.type("bycity");
  assert.deepEqual(await ui.page.locator("#list a").allTextContents(), ["getEmployeesByCity"]);
  await keyboard.press("ArrowDown");
  await keyboard.press("Enter");
  await ui.sees(".description", "List the employees in a city.");
  await ui.sees(".heading .badge", "read-only");
  await ui.sees(".heading .badge", /about \d+ tokens/);
  await keyboard.type("Pune");
  await keyboard.press("Enter");
  await ui.sees(".output table td", "Pune");
  await ui.sees(".output .bar", /[\d.]+ ms · [\d.]+ k?B/);
  await ui.page.locator("#search").fill("");
  await ui.look("table");

  await ui.click("Copy as a command");
  const command = await ui.page.evaluate(() => navigator.clipboard.readText());
  assert.match(execFileSync("sh", ["-c", command], { encoding: "utf8" }), /Pune/);
  await ui.click("Run again", "#panels");
  await ui.page.locator("#panels .line").nth(1).waitFor();

  await ui.click("Dark", "header");
  await ui.tab("Definition");
  await ui.sees(".editor pre", '"inputSchema"');
  await ui.tab("Messages");
  await ui.page.locator("#panels summary", { hasText: "tools/call" }).first().click();
  await ui.sees("#panels details[open] pre", '"city": "Pune"');
  await ui.look("messages-dark");
  await ui.end();
}

async function forms() {
  const ui = await inspectFixture();
  await ui.run("order", { customer: "seven", "address.postcode": "1" });
  await ui.problem("customer", "must be an integer");
  await ui.problem("address.street", "required");
  await ui.problem("address.postcode", "at least 4 characters");
  await ui.click("Add to lines");
  await ui.sees('.field[data-path="lines[0].count"]', "Default: 1");
  await ui.input("lines[0].count").fill("100");
  await ui.problem("lines[0].count", "at most 99");
  await ui.look("problems");

  const typed = { customer: "9007199254740993", "address.street": "High St", "address.postcode": "1234", "lines[0].product": "tea", "lines[0].count": "2" };
  for (const [path, value] of Object.entries(typed)) await ui.input(path).fill(value);
  await ui.input("speed").selectOption("express");
  await ui.input("payment").selectOption("invoice");
  await ui.input("payment.days").fill("30");
  await ui.page.reload();
  await ui.click("Call");
  for (const text of ["customer: 9007199254740993", 'speed: "express"', "days: 30", "count: 2"]) await ui.sees(".output .leaf", text);
  await ui.look("tree");

  await ui.tab("JSON");
  const json = ui.page.getByLabel("JSON", { exact: true });
  await json.fill((await json.inputValue()).replace("High St", "Low St"));
  await ui.look("json");
  await ui.tab("Form");
  assert.equal(await ui.input("address.street").inputValue(), "Low St");

  await ui.run("redeem", { code: "lower" });
  await ui.problem("code", "[A-Z]");
  await ui.tab("JSON");
  await json.fill('{"code": "A", "stale": 1}');
  await json.fill('{"code": "A", "stale": 1');
  await ui.tab("Form");
  await ui.tab("JSON");
  assert.equal(await json.inputValue(), '{"code": "A", "stale": 1');
  await json.fill('{"code": "A", "stale": 1}');
  await ui.tab("Form");
  await ui.input("stale").fill("");
  await ui.click("Call");
  await ui.sees("#panels .line", 'call redeem {"code":"A"}');

  await ui.run("die");
  await ui.sees("#trouble", "the disk is on fire");
  await ui.look("dead");
  await ui.click("Reconnect", "header");
  await ui.sees("#state", /^connected/);
  await ui.run("order");
  await ui.sees(".output .leaf", "Low St");
  await ui.end();
}

async function unrulyResults() {
  const ui = await inspectFixture();
  await ui.sees("#item pre", "<script>");
  await ui.run("markup");
  for (const place of [".description", ".field label", ".output th", ".output td", ".output pre"]) await ui.sees(place, "<img src=x");
  await ui.tab("Log");
  await ui.sees("#panels .line", "<img src=x");
  await ui.look("markup");
  assert.equal(await ui.page.locator("body img, body script").count(), 0);

  await ui.run("links");
  await ui.sees('.output a[href="https://example.com/report"]');
  assert.equal(await ui.page.locator('a[href^="javascript"]').count(), 0);
  assert.equal(await ui.page.evaluate(() => window.ran), undefined);

  await ui.run("huge");
  await ui.sees(".output button", "Show more (49,950 left)");
  await ui.sees(".output button", "2,000,000 characters");
  assert.ok((await ui.page.locator("*").count()) < 2000, "a large result is drawn a part at a time");
  await ui.look("huge");

  await ui.open("undescribed");
  await ui.sees(".heading .warning", "no description");
  await ui.run("grow");
  await ui.open("grown");
  await ui.end();
}

async function conversations() {
  const ui = await inspect("conformance");
  await ui.run("test_image_content");
  await ui.page.waitForFunction(() => document.querySelector(".output img")?.naturalWidth > 0);
  await ui.run("test_audio_content");
  await ui.sees(".output audio");
  await ui.look("audio");
  await ui.run("test://template/{id}/data", { id: "a b" });
  await ui.sees(".output", "test://template/a%20b/data");
  await ui.open("test_prompt_with_arguments");
  await ui.input("arg1").fill("pari");
  await ui.page.locator('datalist option[value="paris"]').waitFor({ state: "attached" });
  await ui.run("test_prompt_with_arguments", { arg1: "paris", arg2: "spring" });
  await ui.sees(".output .message", "paris");
  await ui.input("arg2").press("End");
  await ui.input("arg2").press("Shift+Enter");
  await ui.page.keyboard.type("day");
  await ui.click("Get");
  await ui.sees("#panels .line", String.raw`"spring\nday"`);
  await ui.look("prompt");

  await ui.run("confirm_delete", { filename: "old.txt" });
  await ui.sees(".output", "Task ");
  await ui.sees(".question", "Delete old.txt?");
  await ui.click("Decline", "#questions");
  await ui.sees(".output", "Kept old.txt");

  for (const revision of ["2026-07-28", "2025-06-18"]) {
    await ui.chooseRevision(revision);
    await ui.run("slow_compute", { seconds: "600" });
    await ui.sees(".output", revision < "2026" ? /[1-9] of 600/ : "job");
    await ui.look("progress");
    await ui.click("Cancel");
    await ui.sees(".output .badge", "cancelled");

    await ui.run("test_elicitation", { message: "Who are you?" });
    await ui.sees(".question", "Who are you?");
    await ui.look("question");
    await ui.answer({ username: `ada-${revision}`, email: "ada@example.com" });
    await ui.sees(".output", `ada-${revision}`);
    await ui.run("test_sampling", { prompt: "Say something." });
    await ui.answer({ reply: `said in ${revision}` });
    await ui.sees(".output", `said in ${revision}`);

    await ui.open("test://watched-resource");
    await ui.click("Subscribe");
    await ui.sees("#item", "Updates: 0");
    await ui.run("touch_watched_resource");
    await ui.open("test://watched-resource");
    await ui.sees("#item", "Updates: 1");
    await ui.look("subscription");
    await ui.click("Unsubscribe");
  }
  await ui.run("test_tool_with_logging");
  await ui.tab("Log");
  await ui.sees("#panels .line", "Tool execution completed");
  await ui.end();
}

async function apps() {
  const ui = await inspect("dashboard");
  await ui.run("sales");
  const app = ui.page.frameLocator("iframe");
  await app.getByRole("button", { name: "Mice" }).click();
  await app.getByText("Mice, by month").waitFor();
  await ui.sees("#panels .line", "from the app");
  await ui.look("app");
  await ui.end();

  const prying = await inspectFixture();
  await prying.run("pry");
  await prying.page.frameLocator("iframe").getByText("no-parent connect-src").waitFor();
  // The browser reports what it refused, with the policy that the page declared.
  const reports = prying.errors.splice(0);
  assert.match(reports[0], /connect-src https:\/\/api\.example\.com/);
  assert.deepEqual(reports.filter((report) => !report.includes("Content Security Policy")), []);
  await prying.end();
}

async function referenceServer() {
  const home = mkdtempSync(`${tmpdir()}/home-`);
  const server = `env -i HOME=${home} ${process.execPath} ${NODE_MODULES}/@modelcontextprotocol/server-everything/dist/index.js`;
  const ui = await InspectorPage.start(browser, MCPFN, ["inspect", server]);
  // It asks for the roots as soon as it is connected.
  await ui.sees(".question", "which folders");
  await ui.answer({});
  await ui.run("get-sum", { a: "2", b: "3.5" });
  await ui.sees(".output", "5.5");
  await ui.click("Copy as a command");
  assert.match(await ui.page.evaluate(() => navigator.clipboard.readText()), /^mcpfn call .* get-sum '{"a":2,"b":3.5}'$/);
  await ui.run("get-tiny-image");
  await ui.page.waitForFunction(() => document.querySelector(".output img")?.naturalWidth > 0);
  await ui.look("image");
  await ui.run("get-resource-links");
  await ui.look("links");
  await ui.page.locator(".output a").nth(1).click();
  await ui.click("Read");
  await ui.sees(".output .badge", "done");
  await ui.run("trigger-long-running-operation", { duration: "60", steps: "300" });
  await ui.sees(".output", "of 300");
  await ui.click("Cancel");
  await ui.sees(".output .badge", "cancelled");
  await ui.run("trigger-elicitation-request");
  assert.equal(await ui.input("integer", "#questions").inputValue(), "42");
  await ui.look("long-question");
  await ui.answer({ name: "Ada Lovelace" });
  await ui.sees(".output", "Ada Lovelace");
  await ui.open("completable-prompt");
  await ui.input("department").fill("Eng");
  await ui.page.locator('datalist option[value="Engineering"]').waitFor({ state: "attached" });
  await ui.open("demo://resource/static/document/architecture.md");
  await ui.click("Subscribe");
  await ui.sees("#item", "Updates: 0");
  await ui.run("toggle-subscriber-updates");
  await ui.open("demo://resource/static/document/architecture.md");
  await ui.sees("#item", /Updates: [1-9]/);
  await ui.chooseRevision("2024-11-05");
  await ui.click("Decline", "#questions");
  await ui.run("echo", { message: "<b>old</b>" });
  await ui.sees(".output pre", "<b>old</b>");
  await ui.end();
  rmSync(home, { recursive: true });
}

async function unreachableServer() {
  const first = await serve(`${EXAMPLES}/demo`, ["--http", "0"]);
  first.child.kill();
  await once(first.child, "exit");
  const ui = await InspectorPage.start(browser, MCPFN, ["inspect", first.url]);
  await ui.sees("#trouble", /refused/i);
  await ui.look("unreachable");
  await serve(`${EXAMPLES}/demo`, ["--http", new URL(first.url).port]);
  await ui.click("Reconnect", "header");
  await ui.run("add", { a: "5", b: "3" });
  await ui.sees(".output .leaf", "8");
  await ui.end();
}

async function guards() {
  const ui = await inspect("demo");
  const { port, searchParams } = new URL(ui.url);
  const token = searchParams.get("token");
  async function status(method, path, headers) {
    const body = method === "POST" ? '{"command": "cancel", "id": "0"}' : undefined;
    const [response] = await once(request({ host: "127.0.0.1", port, method, path, headers }).end(body), "response");
    return response.resume().statusCode;
  }
  assert.equal(await status("POST", `/${token}/command`), 200);
  for (const path of ["/", "/?token=wrong", "/main.js", "/app/0"]) assert.equal(await status("GET", path), 401, path);
  for (const path of ["/command", "//command", "/wrong/command"]) assert.equal(await status("POST", path), 401, path);
  assert.equal(await status("POST", `/${token}/command`, { origin: "http://localhost:1" }), 403);
  assert.equal(await status("POST", `/${token}/command`, { origin: "null" }), 403);
  assert.equal(await status("GET", `/?token=${token}`, { host: `example.com:${port}` }), 403);
  await ui.end();
}

/** The browser is started with a URL that works once, and has no token. */
async function openingTheBrowser() {
  const folder = mkdtempSync(`${tmpdir()}/opener-`);
  writeFileSync(`${folder}/xdg-open`, `#!/bin/sh\necho "$1" >${folder}/given\n`, { mode: 0o755 });
  const { url } = await serve(`${EXAMPLES}/demo`, ["inspect"], { PATH: folder });
  const given = () => (existsSync(`${folder}/given`) ? readFileSync(`${folder}/given`, "utf8").trim() : "");
  while (!given()) await setTimeout(20);
  assert.ok(!given().includes(new URL(url).searchParams.get("token")));
  assert.equal((await fetch(given())).url, url);
  assert.equal((await fetch(given())).status, 401);
  rmSync(folder, { recursive: true });
}

await runChecks(browser, [listsAndKeyboard, forms, unrulyResults, conversations, apps, referenceServer, unreachableServer, guards, openingTheBrowser]);
