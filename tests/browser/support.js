// What the checks share: a headless Chromium, and programs that end with the check.

import { spawn } from "node:child_process";
import { chromium } from "playwright-core";

const children = [];
process.on("exit", () => children.forEach((child) => child.kill()));

/** Starts a program, and waits for it to print a URL. */
export function serve(program, args, variables = {}) {
  const child = spawn(program, args, { stdio: ["ignore", "pipe", "pipe"], env: { ...process.env, ...variables } });
  children.push(child);
  return new Promise((resolve, reject) => {
    let printed = "";
    for (const stream of [child.stdout, child.stderr]) {
      stream.on("data", (text) => {
        printed += text;
        const url = printed.match(/(http:\/\/127\.0\.0\.1:\d+\S*)\s/)?.[1];
        if (url) resolve({ url, child });
      });
    }
    child.on("exit", () => reject(new Error(`${program} ended: ${printed}`)));
  });
}

export function launch() {
  return chromium.launch({ executablePath: process.env.CHROMIUM, args: ["--disable-gpu", "--disable-quic"] });
}

/** A new tab. Its `errors` collects what goes wrong in the console. */
export async function openTab(browser, options) {
  const page = await browser.newPage(options);
  page.setDefaultTimeout(30_000);
  const errors = [];
  page.on("pageerror", (error) => errors.push(error.message));
  page.on("console", (message) => message.type() === "error" && errors.push(message.text()));
  return { page, errors };
}

/** Saves a picture if SCREENSHOTS names a folder. */
export async function screenshot(page, name, options) {
  if (process.env.SCREENSHOTS) await page.screenshot({ path: `${process.env.SCREENSHOTS}/${name}.png`, ...options });
}

/** Runs each, or those that ONLY names, and ends the process. */
export async function runChecks(browser, checks) {
  for (const check of checks.filter(({ name }) => process.env.ONLY?.includes(name) ?? true)) {
    try {
      await check();
      console.log(`${check.name} passed`);
    } catch (error) {
      console.error(`${check.name} failed`, error);
      process.exitCode = 1;
    }
  }
  await browser.close();
  process.exit();
}
