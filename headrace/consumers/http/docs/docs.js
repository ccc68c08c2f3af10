// The description names the pipeline's fields, so it needs the token wherever the routes do.

const ASK = "This server's token";
const REFUSED = "That token was refused. Enter this server's token";
const UNFIT = "A token has only ASCII characters, with no spaces or curly quotes. Enter it again";

// A header cannot carry other characters, and `fetch` throws if it is given one.
const fits = (token) => /^[!-~]+$/.test(token ?? "");
const describe = (token) =>
  fetch("openapi.json", { headers: fits(token) ? { Authorization: `Bearer ${token}` } : {} });
const say = (text) => (document.getElementById("docs").textContent = text);

async function start() {
  let token = sessionStorage.getItem("token");
  let response = await describe(token);
  for (let question = ASK; response.status === 401; question = fits(token) ? REFUSED : UNFIT) {
    token = prompt(question)?.trim();
    if (!token) return say("This server needs its token. Reload the page to enter it.");
    response = await describe(token);
  }
  const body = await response.json();
  if (!response.ok) return say(body.detail);
  if (fits(token)) sessionStorage.setItem("token", token);
  const docs = SwaggerUIBundle({
    spec: body,
    dom_id: "#docs",
    validatorUrl: null,
    tryItOutEnabled: true,
    onComplete: () => fits(token) && docs.preauthorizeApiKey("token", token),
  });
}

await start().catch((error) => {
  say("The server's description could not be loaded. Reload the page to try again.");
  throw error;
});
