/** Personal AI. The model is an echo: no provider is contacted. Keys arrive only through key-form.ts. */
import { randomUUID } from "node:crypto";
import { z } from "zod";
import { jsonSize, KiB, need, Problem, text, utf8Text, uuid } from "../common.ts";
import { accountTool } from "../guard.ts";
import { site, type User } from "../store.ts";

const SETUP_LIFETIME_MS = 10 * 60_000;
export const aiProvider = z.enum(["anthropic", "openai"]);
type Provider = z.output<typeof aiProvider>;

const MODELS = aiProvider.options.flatMap((provider) => [
  { provider, modelId: `${provider}-echo-deep`, efforts: ["low", "high"], defaultEffort: "low" as string | null },
  { provider, modelId: `${provider}-echo-quick`, efforts: [], defaultEffort: null },
]);

export const POLICY_ADVICE = {
  AI_SETTINGS_CONFLICT: "Bring your AI settings in line with the organization's policy.",
  AI_MODEL_NOT_ALLOWED: "Choose a model that the organization allows.",
  AI_EFFORT_NOT_ALLOWED: "Choose a lower effort.",
  AI_CONTEXT_NOT_ALLOWED: "Send the request without context.",
  AI_DAILY_LIMIT_EXCEEDED: "Try again tomorrow.",
};

class Account {
  readonly slots: Record<Provider, { generation: number; key?: string }> = {
    anthropic: { generation: 0 },
    openai: { generation: 0 },
  };
  entitled = true;
  outputLimit = 4096;
  language = "en";
  replyBytes: number | undefined;
  /** Stands in for the organization's policy engine: the verdict that it gives on every chat. */
  refuseWith: keyof typeof POLICY_ADVICE | null = null;
  providerCalls = 0;
  lastRequest: object | null = null;

  setKey(provider: Provider, key: string | undefined) {
    this.slots[provider] = { generation: this.slots[provider].generation + 1, key };
  }
}

interface Setup {
  user: User;
  provider: Provider;
  expectedGeneration: number;
  expiresAt: number;
  outcome?: "stored" | "superseded";
}

const accounts = new Map<User, Account>();
const setups = new Map<string, Setup>();

export const aiAccount = (user: User) => accounts.get(user) ?? accounts.set(user, new Account()).get(user)!;
const stage = (setup: Setup) => setup.outcome ?? (Date.now() < setup.expiresAt ? "awaiting-key" : "expired");
const modelsOf = (user: User) => MODELS.filter(({ provider }) => aiAccount(user).slots[provider].key);

function describe(user: User, provider: Provider) {
  const { generation, key } = aiAccount(user).slots[provider];
  return { provider, generation, linked: key !== undefined };
}

function checkGeneration(user: User, provider: Provider, expected: number) {
  need(
    describe(user, provider).generation === expected,
    "AI_GENERATION_CONFLICT",
    "The connection has changed. Read it again.",
  );
}

/** The form's submission. It works once, in time, for the user who asked, and never over a newer connection. */
export function submitKey(transaction: string, user: User | undefined, key: string): boolean {
  const setup = setups.get(transaction);
  if (!setup || setup.user !== user || stage(setup) !== "awaiting-key" || !key) return false;
  setup.outcome = describe(user, setup.provider).generation === setup.expectedGeneration ? "stored" : "superseded";
  if (setup.outcome === "stored") aiAccount(user).setKey(setup.provider, key);
  return setup.outcome === "stored";
}

function askProvider(account: Account, prompt: string): string {
  account.providerCalls++;
  account.lastRequest = {
    outputLimit: account.outputLimit,
    language: account.language,
    instructions: null,
    webSearch: false,
  };
  return account.replyBytes === undefined
    ? [...prompt].slice(0, account.outputLimit).join("")
    : "a".repeat(account.replyBytes);
}

const credentials = {
  scope: "ai.credentials.write",
  input: { provider: aiProvider, expectedGeneration: z.int().min(0) },
} as const;
const messages = z
  .array(z.strictObject({ role: z.enum(["user", "assistant"]), content: text.min(1) }))
  .min(1)
  .max(48);

export const aiTools = [
  accountTool(
    "ai.models.list",
    { summary: "List the models of the linked providers.", scope: "ai.read", input: {} },
    (user) => ({ items: modelsOf(user) }),
  ),

  accountTool("ai.connections.list", { summary: "Show the AI connections.", scope: "ai.read", input: {} }, (user) => ({
    items: aiProvider.options.map((provider) => describe(user, provider)),
  })),

  accountTool(
    "ai.chat",
    {
      summary: "Ask a model, with the user's own key.",
      scope: "ai.infer",
      input: {
        provider: aiProvider,
        modelId: z.string(),
        messages,
        effort: z.string().optional(),
        context: utf8Text(64 * KiB).optional(),
      },
    },
    (user, args) => {
      const account = aiAccount(user);
      const input = args.messages.map(({ content }) => content).join("") + (args.context ?? "");
      need(
        Buffer.byteLength(input) <= 128 * KiB,
        "AI_INPUT_TOO_LARGE",
        "Messages and context are at most 128 KiB in all.",
      );
      need(account.entitled, "AI_NOT_ENTITLED", "The account has no AI entitlement.");
      const model = modelsOf(user).find(
        ({ provider, modelId }) => provider === args.provider && modelId === args.modelId,
      );
      need(model, "NO_SUCH_MODEL", "Choose a provider and model from ai.models.list.");
      need(
        args.effort === undefined || model.efforts.includes(args.effort),
        "NO_SUCH_EFFORT",
        "The model does not take this effort.",
      );
      if (account.refuseWith)
        throw new Problem(account.refuseWith, "The organization's policy refuses this.", {
          advice: POLICY_ADVICE[account.refuseWith],
        });
      const answer = askProvider(account, args.messages.at(-1)!.content);
      need(jsonSize(answer) - '""'.length <= 96 * KiB, "AI_OUTPUT_TOO_LARGE", "The answer exceeds 96 KiB.");
      return { modelId: model.modelId, answer: { role: "assistant", content: answer } };
    },
  ),

  accountTool(
    "ai.credentials.setup",
    { ...credentials, summary: "Get a link to the form that takes a key." },
    (user, args) => {
      checkGeneration(user, args.provider, args.expectedGeneration);
      const transaction = randomUUID();
      const expiresAt = Date.now() + SETUP_LIFETIME_MS;
      setups.set(transaction, { user, ...args, expiresAt });
      return {
        setupUrl: `${site.origin}/key-form/${transaction}`,
        transaction,
        expiresAt: new Date(expiresAt).toISOString(),
      };
    },
  ),

  accountTool(
    "ai.credentials.status",
    { ...credentials, summary: "Follow a key setup.", input: { transaction: uuid } },
    (user, { transaction }) => {
      const setup = setups.get(transaction);
      need(setup?.user === user, "NO_SUCH_SETUP", "This account has no such setup.");
      return { transaction, stage: stage(setup) };
    },
  ),

  accountTool(
    "ai.credentials.remove",
    { ...credentials, summary: "Remove a key." },
    (user, { provider, expectedGeneration }) => {
      checkGeneration(user, provider, expectedGeneration);
      if (describe(user, provider).linked) aiAccount(user).setKey(provider, undefined);
      return { connection: describe(user, provider) };
    },
  ),
];
