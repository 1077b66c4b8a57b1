// What the checks of logins share: a provider, a person at a browser, and the official client.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { Client, StreamableHTTPClientTransport, UnauthorizedError } from "@modelcontextprotocol/client";
import Provider from "oidc-provider";

export const SECRET = "a secret: of the application's";
export const home = mkdtempSync(`${tmpdir()}/login-`);
const children = [];
process.on("exit", () => {
  children.forEach((child) => child.kill());
  rmSync(home, { recursive: true, force: true, maxRetries: 5 });
});

async function listen(answer) {
  const server = createServer(answer).listen(0, "127.0.0.1");
  await once(server, "listening");
  return server;
}

export async function freePort() {
  const server = await listen();
  const { port } = server.address();
  await new Promise((resolve) => server.close(resolve));
  return port;
}

export function saveJson(name, value) {
  writeFileSync(`${home}/${name}`, JSON.stringify(value));
  return `${home}/${name}`;
}

/** Starts a program with a clean environment. `printed(pattern)` waits for it to print a match. */
export function start(program, args, variables = {}) {
  const child = spawn(program, args, { env: { PATH: process.env.PATH, HOME: home, BROWSER: "true", ...variables } });
  children.push(child);
  let output = "";
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (text) => (output += text));
  const ended = once(child, "close");
  async function printed(pattern) {
    for (let tries = 0; !pattern.test(output); tries++) {
      if (tries > 1200 || (child.exitCode !== null && child.stdout.closed)) throw new Error(`${program} never printed ${pattern}:\n${output}`);
      await new Promise((resolve) => setTimeout(resolve, 50));
    }
    return output.match(pattern)[0];
  }
  return { child, ended, printed };
}

/** oidc-provider, whose login page has a button for each user. Ada is in `eng` and `admin`, and Bo in `eng`. */
export async function startProvider(settings) {
  const server = await listen();
  const url = `http://127.0.0.1:${server.address().port}`;
  const groups = { ada: ["eng", "admin"], bo: ["eng"], eve: [] };
  const names = Object.fromEntries(["session", "interaction", "resume"].map((name) => [name, `${name}${server.address().port}`]));
  const provider = new Provider(url, {
    scopes: ["openid", "offline_access", "tracker"],
    claims: { email: ["email", "email_verified"], profile: ["name"], groups: ["groups"] },
    cookies: { names },
    findAccount: (_, sub) => ({
      accountId: sub,
      claims: () => ({ sub, name: sub, email: `${sub}@example.com`, email_verified: true, groups: groups[sub] }),
    }),
    ...settings,
    ttl: { AccessToken: 600, IdToken: 600, Grant: 600, Interaction: 600, RefreshToken: 600, Session: 600, ...settings.ttl },
    features: { devInteractions: { enabled: false }, ...settings.features },
  });
  const grants = [];
  provider.on("grant.success", ({ oidc }) => grants.push(oidc.params.grant_type));
  const serve = provider.callback();
  server.on("request", async (request, response) => {
    if (!request.url.startsWith("/interaction/")) return serve(request, response);
    const accountId = new URL(request.url, url).searchParams.get("user");
    if (!accountId) {
      response.setHeader("content-type", "text/html");
      return response.end(`<form>${Object.keys(groups).map((user) => `<button name="user" value="${user}">${user}</button>`).join("")}</form>`);
    }
    const { params } = await provider.interactionDetails(request, response);
    const grant = new provider.Grant({ accountId, clientId: params.client_id });
    grant.addOIDCScope(params.scope);
    if (params.resource) grant.addResourceScope(params.resource, params.scope);
    await provider.interactionFinished(request, response, { login: { accountId }, consent: { grantId: await grant.save() } });
  });
  return { url, grants };
}

/** A provider that knows one application, and lets no other register. */
export function startCompanyProvider(serverUrl) {
  const grant_types = ["authorization_code", "refresh_token"];
  return startProvider({ clients: [{ client_id: "app", client_secret: SECRET, grant_types, redirect_uris: [`${serverUrl}/oauth/callback`] }] });
}

/** Opens `url` in a new profile, and presses these buttons in turn. */
export async function press(browser, url, ...buttons) {
  const page = await (await browser.newContext()).newPage();
  await page.goto(String(url));
  for (const name of buttons) await page.getByRole("button", { name, exact: true }).click();
  return page;
}

/** Gives a function that connects the official client. `visit(url)` is what its user does to log in. */
export async function officialClient(url, visit, capabilities = {}) {
  let cameBack;
  const listener = await listen((request, response) => {
    if (request.url.startsWith("/back")) cameBack(new URL(request.url, "http://localhost").searchParams);
    response.end("Done.");
  });
  const redirectUrl = `http://127.0.0.1:${listener.address().port}/back`;
  const kept = {};
  const authProvider = {
    redirectUrl,
    clientMetadata: { client_name: "TypeScript check", redirect_uris: [redirectUrl], token_endpoint_auth_method: "none" },
    clientInformation: () => kept.client,
    saveClientInformation: (client) => (kept.client = client),
    tokens: () => kept.tokens,
    saveTokens: (tokens) => (kept.tokens = tokens),
    codeVerifier: () => kept.verifier,
    saveCodeVerifier: (verifier) => (kept.verifier = verifier),
    discoveryState: () => kept.discovery,
    saveDiscoveryState: (discovery) => (kept.discovery = discovery),
    redirectToAuthorization: (page) => (kept.page = page),
  };
  async function connect(mayLogIn = false) {
    const transport = new StreamableHTTPClientTransport(new URL(url), { authProvider });
    const client = new Client({ name: "check", version: "1" }, { capabilities });
    try {
      await client.connect(transport);
      return client;
    } catch (error) {
      if (!(error instanceof UnauthorizedError && mayLogIn)) throw error;
      const [answer] = await Promise.all([new Promise((resolve) => (cameBack = resolve)), visit(kept.page)]);
      await transport.finishAuth(answer);
      return connect();
    }
  }
  await (await connect(true)).close();
  return Object.assign(connect, { kept });
}

export async function textOf(client, name, args = {}) {
  return (await client.callTool({ name, arguments: args })).content[0].text;
}
