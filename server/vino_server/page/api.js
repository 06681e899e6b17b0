// The HTTP API. Addresses are relative, so the page also works behind a path prefix.

export const key = {
  get: () => sessionStorage.getItem("vino-key") ?? "",
  set: (value) => sessionStorage.setItem("vino-key", value),
};

const RETRIES = 30;

async function send(path, options = {}) {
  const headers = key.get() ? { Authorization: `Bearer ${key.get()}` } : {};
  for (let attempt = 0; ; attempt++) {
    const reply = await fetch(path, { ...options, headers }).catch((error) => {
      throw error.name === "AbortError" ? error : new Error("The server does not answer. Is it still running?");
    });
    if (reply.ok) return reply;
    const wait = Number(reply.headers.get("Retry-After"));
    if (!wait || attempt === RETRIES) {
      const problem = await reply.json().catch(() => ({ detail: `The server answered ${reply.status}.` }));
      throw Object.assign(new Error(problem.detail), { status: reply.status });
    }
    await new Promise((resolve) => setTimeout(resolve, wait * 1000));
  }
}

async function post(path, fields, signal) {
  const body = new FormData();
  for (const [name, value] of Object.entries(fields)) body.append(name, value);
  return (await send(path, { method: "POST", body, signal })).json();
}

const bankPath = (bank) => `banks/${encodeURIComponent(bank)}`;

export const readiness = async () => (await send("readyz")).json();
export const listBanks = async () => (await (await send("banks?limit=1000")).json()).banks;
export const detect = (bank, image, options, signal) => post("detect", { bank, image, ...options }, signal);
export const deleteExample = (bank, id) => send(`${bankPath(bank)}/prompts/${id}`, { method: "DELETE" });
export const thumbnail = async (bank, id) => (await send(`${bankPath(bank)}/prompts/${id}/image`)).blob();
export const exportBank = async (bank) => (await send(`${bankPath(bank)}/export`)).blob();
export const addExamples = (bank, image, marks) =>
  post(`${bankPath(bank)}/prompts`, { image, boxes: JSON.stringify(marks), source: image.name });

/** The bank with its first `pages` pages of examples, or null if there is none of that name. */
export async function readBank(bank, pages) {
  try {
    const whole = await (await send(bankPath(bank))).json();
    while (--pages > 0 && whole.next_cursor !== null) {
      const page = await (await send(`${bankPath(bank)}?cursor=${whole.next_cursor}`)).json();
      whole.examples.push(...page.examples);
      whole.next_cursor = page.next_cursor;
    }
    return whole;
  } catch (error) {
    if (error.status === 404) return null;
    throw error;
  }
}

export function curlCommand(bank, fileName, options) {
  const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;
  const parts = [
    `curl ${quoted(new URL("detect", location.href).href)}`,
    ...(key.get() ? ['-H "Authorization: Bearer $VINO_API_KEY"'] : []),
    `-F ${quoted(`image=@"${fileName.replace(/["\\]/g, "\\$&")}"`)}`,
    ...Object.entries({ bank, ...options }).map(([name, value]) => `--form-string ${quoted(`${name}=${value}`)}`),
  ];
  return parts.join(" \\\n  ");
}
