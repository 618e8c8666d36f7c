/** Refusals, argument types and paging that every topic shares. */
import { createHash } from "node:crypto";
import { z } from "zod";

export const KiB = 1024;
export const MiB = 1024 * KiB;
/** What a result's variable part may take, so that the whole message stays within 128 KiB. */
export const PAYLOAD_BUDGET = 120 * KiB;

export class Problem extends Error {
  constructor(
    readonly code: string,
    readonly detail?: string,
    readonly extra: object = {},
  ) {
    super(detail ?? code);
  }
}

export function need(condition: unknown, code: string, detail: string): asserts condition {
  if (!condition) throw new Problem(code, detail);
}

export function parse<T>(schema: z.ZodType<T>, value: unknown): T {
  const parsed = schema.safeParse(value);
  if (parsed.success) return parsed.data;
  throw new Problem("BAD_INPUT", z.prettifyError(parsed.error).slice(0, 1000).toWellFormed());
}

export const sha256 = (data: string | Buffer) => createHash("sha256").update(data).digest("hex");
export const fingerprint = (value: unknown) => sha256(JSON.stringify(value));
export const jsonSize = (value: unknown) => Buffer.byteLength(JSON.stringify(value));
export const timestamp = () => new Date().toISOString();
export const compare = (a: string, b: string) => (a < b ? -1 : a > b ? 1 : 0);
export const later = (milliseconds: number, step: () => void) => void setTimeout(step, milliseconds).unref();

export const uuid = z.guid().toLowerCase();
export const digest = z.string().regex(/^[0-9a-f]{64}$/);
export const offset = z.int().min(0).default(0);
export const cursor = z.string().min(1).max(1024).optional();
export const limit = (usual: number, most: number) => z.int().min(1).max(most).default(usual);
export const text = z.string().refine((value) => value.isWellFormed(), "Holds half a surrogate pair");
export const utf8Text = (bytes: number) =>
  text
    .min(1)
    .max(bytes)
    .refine((value) => Buffer.byteLength(value) <= bytes, `Exceeds ${bytes} UTF-8 bytes`);
export const path = utf8Text(512).refine(
  (value) =>
    !/[\\\x00-\x1f\x7f]|^[a-z]:/i.test(value) && value.split("/").every((part) => !/^(\.{0,2}|\.git)$/i.test(part)),
  "Must be a normalized path inside the workspace",
);
/** The rules of `git check-ref-format --branch`. */
export const branch = utf8Text(255).refine(
  (value) => !/[\x00-\x20\x7f~^:?*[\\]|\.\.|@\{|\/\/|^[-/]|[/.]$|(^|\/)\.|\.lock(\/|$)|^(@|HEAD)$/.test(value),
  "Must be a valid Git branch name",
);

/** A page by position. It ends early when its items would outgrow the budget. */
export function pageAt<T>(all: T[], start: number, count: number, budget = PAYLOAD_BUDGET) {
  let size = 0;
  const items = all.slice(start, start + count).filter((item) => (size += jsonSize(item) + 1) <= budget);
  const end = start + items.length;
  return { items, nextOffset: end < all.length ? end : null };
}

export const encodeCursor = (list: string, position: string) =>
  Buffer.from(`${list}|${position}`).toString("base64url");

/** A cursor names its list, so one from another list is refused rather than misread. */
export function decodeCursor(list: string, value: string): string {
  const decoded = Buffer.from(value, "base64url").toString();
  need(decoded.startsWith(`${list}|`), "BAD_CURSOR", "This cursor does not continue this list.");
  return decoded.slice(list.length + 1);
}

/** A page by key, which neither skips nor repeats an item when the list changes between calls. */
export function pageAfter<T>(
  list: string,
  all: T[],
  key: (item: T) => string,
  after: string | undefined,
  count: number,
) {
  const last = after === undefined ? "" : decodeCursor(list, after);
  const rest = all.filter((item) => key(item) > last).sort((a, b) => compare(key(a), key(b)));
  const { items, nextOffset } = pageAt(rest, 0, count);
  return { items, nextCursor: nextOffset === null ? null : encodeCursor(list, key(items.at(-1)!)) };
}

/** Where a chunk of these texts ends: one unit early if it would split a surrogate pair. */
export function chunkEnd(texts: string[], start: number, units: number) {
  const length = Math.max(...texts.map((value) => value.length));
  need(start <= length, "OFFSET_PAST_END", `The content ends at ${length}.`);
  const splitsPair = texts.some((value) => (value.codePointAt(start + units - 1) ?? 0) > 0xffff);
  const end = start + units - Number(splitsPair);
  return { end, next: end < length ? end : null };
}

export function byteChunk(bytes: Buffer, start: number) {
  need(start <= bytes.length, "OFFSET_PAST_END", `The content ends at ${bytes.length}.`);
  const end = start + 16_384;
  return { data: bytes.toString("base64", start, end), nextOffset: end < bytes.length ? end : null };
}
