// Signing in, and then the shell.

import { type JSX, render } from "preact";
import { useEffect, useState } from "preact/hooks";
import { get, news, token } from "./api/client";
import type { User } from "./api/types";
import { SignIn } from "./screens/sign-in";
import { Shell } from "./shell";
import { applyTheme } from "./theme";
import { Alert } from "./ui/basics";
import { rightsOf, Signed } from "./user";

function App(): JSX.Element | null {
  // It is `undefined` while a stored token is being tried.
  const [user, setUser] = useState<User | null | undefined>(token.get() ? undefined : null);
  const signOut = (): void => {
    token.forget();
    setUser(null);
  };
  useEffect(() => {
    news.addEventListener("refused", signOut);
    if (token.get()) get<User>("/me").then(setUser, () => setUser(null));
  }, []);
  if (user === undefined) return null;
  if (user === null) return <SignIn onSignedIn={setUser} />;
  return (
    <Signed.Provider value={rightsOf(user)}>
      <Shell onSignOut={signOut} />
    </Signed.Provider>
  );
}

applyTheme();
render(
  "rawJSON" in JSON ? <App /> : <Alert>This browser would round large numbers. Please use a newer one.</Alert>,
  document.body,
);
