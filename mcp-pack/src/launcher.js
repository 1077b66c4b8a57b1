#!/usr/bin/env node
// Starts the program for this platform, which the package manager has installed as an optional dependency.
"use strict";

const { spawn } = require("node:child_process");
const { accessSync, constants, readFileSync } = require("node:fs");

/** @type {{name: string, bin: Record<string, string>, optionalDependencies: Record<string, string>}} */
const { name, bin, optionalDependencies } = JSON.parse(readFileSync(`${__dirname}/package.json`, "utf8"));

/**
 * @param {string} why
 * @returns {never}
 */
function fail(why) {
  console.error(`error: ${why}`);
  process.exit(1);
}

/** @returns {string} The program's path. */
function find() {
  const here = `${process.platform}-${process.arch}`;
  const built = Object.keys(optionalDependencies).map((dependency) => dependency.slice(name.length + 1));
  let fitting = [here];
  if (built.some((platform) => platform.startsWith(`${here}-`))) {
    const report = /** @type {{header: {glibcVersionRuntime?: string}}} */ (process.report.getReport());
    fitting = [`${here}-${report.header.glibcVersionRuntime ? "glibc" : "musl"}`, here];
  }
  const platform = fitting.find((one) => built.includes(one));
  if (!platform) fail(`${name} has no build for ${fitting[0]}. It has ${built.join(", ")}.`);
  try {
    return require.resolve(`${name}-${platform}/bin/${Object.keys(bin)[0]}${process.platform === "win32" ? ".exe" : ""}`);
  } catch {
    fail(`${name}-${platform} is not installed. Install ${name} again, with its optional dependencies.`);
  }
}

const program = find();
const args = process.argv.slice(2);
try {
  accessSync(program, constants.X_OK);
} catch {
  fail(`${program} may not be run.`);
}
// Where Node can become the program, it leaves nothing between that and the host.
if (process.platform !== "win32") process.execve?.(program, [program, ...args], process.env);

const child = spawn(program, args, { stdio: "inherit" });
/** @type {NodeJS.Signals[]} */
const signals = ["SIGINT", "SIGTERM", "SIGHUP"];
// On Windows the console tells the child itself, and `kill` would end it at once.
for (const signal of signals) process.on(signal, () => process.platform === "win32" || child.kill(signal));
child.on("error", (error) => fail(`${program} could not be started: ${error.message}`));
child.on("exit", (code, signal) => {
  if (!signal) process.exit(code);
  process.removeAllListeners(signal);
  process.exitCode = 1;
  process.kill(process.pid, signal);
});
