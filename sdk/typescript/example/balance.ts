import { Client } from "satcast";

const value = (id: string) => (document.getElementById(id) as HTMLInputElement).value;
const output = document.getElementById("balance") as HTMLOutputElement;
let running = new AbortController();

async function show(signal: AbortSignal): Promise<void> {
  try {
    const client = new Client({ servers: value("server"), token: value("token") });
    for await (const book of client.wallet([value("item")], { signal })) {
      const { confirmedSat, pendingSat } = book.balance();
      output.value = `${confirmedSat} sat, and ${pendingSat} pending`;
    }
  } catch (error) {
    if (!signal.aborted) output.value = String(error);
  }
}

addEventListener("submit", (event) => {
  event.preventDefault();
  running.abort();
  running = new AbortController();
  void show(running.signal);
});
