import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { ApiError, get, token } from "../api/client";
import type { User } from "../api/types";
import { Button } from "../ui/basics";
import { Check, TextField } from "../ui/fields";
import { Logo } from "../ui/logo";
import { useSubmit } from "../ui/overlays";

export function SignIn({ onSignedIn }: { onSignedIn: (user: User) => void }): JSX.Element {
  const [text, setText] = useState("");
  const [lasting, setLasting] = useState(false);
  const { error, submit } = useSubmit(async () => {
    const given = text.trim().replace(/^Bearer\s+/i, "");
    if (/[^ -~]/.test(given)) throw new ApiError(401, "the token is not known");
    token.forget();
    token.set(given, lasting);
    onSignedIn(await get<User>("/me"));
  });
  return (
    <main class="sign-in">
      <form class="card" onSubmit={submit}>
        <Logo />
        <h1>Sign in</h1>
        <TextField label="Token" type="password" required value={text} onInput={setText} error={error?.message} />
        <Check checked={lasting} onChange={setLasting}>
          Stay signed in on this browser
        </Check>
        <Button submits look="primary">
          Sign in
        </Button>
        <p class="muted">
          The administrator's token is in <code>.sprag/token</code>, or <code>SPRAG_TOKEN</code>. Others get theirs from{" "}
          <code>sprag token create</code>.
        </p>
      </form>
    </main>
  );
}
