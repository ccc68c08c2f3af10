// Asks the server, once or again and again. A failure is a sentence for the reader.

const PATIENCE = 20_000;
export const SILENT = "The server does not answer.";

export const now = () => Date.now() / 1000;

/** The answer's `value`, or a `failure` with the answer's `status`, if there was one. */
export async function ask(path, { headers, ...options } = {}) {
  const token = sessionStorage.getItem("token");
  try {
    const response = await fetch(path, {
      headers: { ...headers, ...(token && { Authorization: `Bearer ${token}` }) },
      signal: AbortSignal.timeout(PATIENCE),
      ...options,
    });
    if (response.ok) return { value: await response.json() };
    const { detail } = await response.json().catch(() => ({}));
    const reason = typeof detail === "string" ? detail : `its answer was ${response.status}`;
    return { failure: `The server could not do it: ${reason}.`, status: response.status };
  } catch {
    return { failure: SILENT };
  }
}

/** From `start()` on, asks for `path()` and gives each answer to `heard`, which returns the seconds
 *  until the next question, or nothing to stop. `asked` is when the open question was put, and
 *  `took` has the seconds of the last two. */
export function poller(path, heard) {
  let [timer, round] = [null, 0];
  const self = {
    asked: null,
    took: [0, 0],
    stop() {
      clearTimeout(timer);
      [round, self.asked] = [round + 1, null];
    },
    async start() {
      self.stop();
      const mine = round;
      self.asked = now();
      const answer = await ask(path());
      if (mine !== round) return;
      [self.took, self.asked] = [[now() - self.asked, self.took[0]], null];
      const seconds = heard(answer);
      if (seconds) timer = setTimeout(self.start, 1000 * seconds);
    },
  };
  return self;
}
