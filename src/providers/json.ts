import { Refusal } from '../common/refusal.ts';
import { textOf } from './body.ts';

const MAX_DEPTH = 256;

/** Every integer with fewer digits is safe. */
const UNSAFE_DIGITS = 16;
// Written out, which lets the engine skip ahead as it does not for a count in braces.
const LONG_NUMBER = new RegExp('\\d'.repeat(UNSAFE_DIGITS));

/** `JSON.parse`, except that integers past 2^53 become decimal strings, and that nesting is limited. */
export function parseExactJson(body: Uint8Array | string): unknown {
  try {
    return JSON.parse(exactText(body));
  } catch (error) {
    if (error instanceof Refusal) throw error;
    // The parser's own message would quote the body.
    throw new Refusal('invalid_body', 'The body is not JSON. Check what the sender is set to send.');
  }
}

/** A function of its own, so that the original text can be collected while the quoted one is parsed. */
function exactText(body: Uint8Array | string): string {
  const text = typeof body === 'string' ? body : textOf(body);
  return isPlain(text) ? text : quoteUnsafeIntegers(text);
}

/** Nearly every body has too few digits in a row, and too few brackets in all, to need a closer look. */
function isPlain(text: string): boolean {
  return !LONG_NUMBER.test(text) && countOf('{', text) + countOf('[', text) <= MAX_DEPTH;
}

/** Stops counting once there are too many. */
function countOf(bracket: string, text: string): number {
  let count = 0;
  for (let at = text.indexOf(bracket); at >= 0 && count <= MAX_DEPTH; at = text.indexOf(bracket, at + 1)) count++;
  return count;
}

/**
 * A single pass, which also refuses deep nesting before anything is built from it. Invalid JSON stays invalid: only a
 * well-formed integer is quoted, and not where it stands as a key.
 */
function quoteUnsafeIntegers(text: string): string {
  let quoted = '';
  let copied = 0;
  let depth = 0;
  for (let at = 0; at < text.length; ) {
    const character = text.charAt(at);
    if (character === '"') {
      at = endOfString(text, at);
    } else if (character === '-' || (character >= '0' && character <= '9')) {
      const start = at;
      at = endOfNumber(text, at);
      if (at - start < UNSAFE_DIGITS || !isUnsafeInteger(text.slice(start, at)) || isColonNext(text, at)) continue;
      quoted += `${text.slice(copied, start)}"${text.slice(start, at)}"`;
      copied = at;
    } else {
      if (character === '}' || character === ']') depth--;
      if ((character === '{' || character === '[') && ++depth > MAX_DEPTH) throw tooDeep();
      at++;
    }
  }
  return quoted + text.slice(copied);
}

function endOfString(text: string, start: number): number {
  for (let quote = text.indexOf('"', start + 1); quote >= 0; quote = text.indexOf('"', quote + 1)) {
    let backslashes = 0;
    while (text[quote - backslashes - 1] === '\\') backslashes++;
    if (backslashes % 2 === 0) return quote + 1;
  }
  return text.length;
}

function endOfNumber(text: string, start: number): number {
  let at = start + 1;
  while (at < text.length && '0123456789+-.eE'.includes(text.charAt(at))) at++;
  return at;
}

function isUnsafeInteger(number: string): boolean {
  return /^-?[1-9]\d*$/.test(number) && !Number.isSafeInteger(Number(number));
}

function isColonNext(text: string, start: number): boolean {
  let at = start;
  while (at < text.length && ' \t\n\r'.includes(text.charAt(at))) at++;
  return text.charAt(at) === ':';
}

function tooDeep(): Refusal {
  const problem = `The body is nested more than ${MAX_DEPTH} levels deep. No provider sends that`;
  return new Refusal('invalid_body', `${problem}: check who else has the signing secret.`);
}
