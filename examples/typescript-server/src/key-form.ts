/** The page behind `setupUrl`. HTTP Basic stands in for a product's sign-in: the password is a connection's token. */
import type { IncomingMessage, ServerResponse } from "node:http";
import { readBody } from "./http.ts";
import { connections } from "./store.ts";
import { submitKey } from "./tools/ai.ts";

const FORM =
  '<form method="post"><label>Provider key <input name="key" type="password" required></label> <button>Save</button></form>';

export async function handleKeyForm(request: IncomingMessage, response: ServerResponse, transaction: string) {
  const reply = (status: number, html: string, headers = {}) =>
    void response
      .writeHead(status, { "content-type": "text/html", ...headers })
      .end(`<!doctype html><title>AI key</title>${html}`);
  const login = Buffer.from(request.headers.authorization?.replace(/^Basic /i, "") ?? "", "base64").toString();
  const user = connections.get(login.slice(login.indexOf(":") + 1))?.user;
  if (!user) return reply(401, "Sign in first.", { "www-authenticate": 'Basic realm="AI key"' });
  if (request.method !== "POST") return reply(200, FORM);
  const key = new URLSearchParams(await readBody(request)).get("key") ?? "";
  return submitKey(transaction, user, key)
    ? reply(200, "The key is saved.")
    : reply(409, "The key was not saved. Ask for a new link.");
}
