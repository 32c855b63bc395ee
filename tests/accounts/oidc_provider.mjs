// A real OpenID Connect provider on loopback. Whatever is typed as the login becomes the subject.
import { createServer } from "node:http";
import Provider from "oidc-provider";

const server = createServer().listen(0, "127.0.0.1", () => {
  const issuer = `http://127.0.0.1:${server.address().port}`;
  const provider = new Provider(issuer, {
    clients: [{
      client_id: "screener",
      client_secret: "a secret for tests",
      application_type: "native", // Lets the app listen on any loopback port.
      redirect_uris: ["http://127.0.0.1/sign-in/sso/callback"],
    }],
    pkce: { required: () => true },
    claims: { email: ["email", "email_verified"] },
    features: { devInteractions: { enabled: false } },
    findAccount: (_, sub) => ({
      accountId: sub,
      claims: () => ({ sub, email: `${sub.split(" ")[0]}@example.org`, email_verified: !sub.includes("unverified") }),
    }),
  });
  const serveProtocol = provider.callback();

  // The provider's own sample pages load a font from the internet, so the sign-in page is this one.
  server.on("request", async (request, response) => {
    const { pathname, searchParams } = new URL(request.url, issuer);
    if (!pathname.startsWith("/interaction/")) return serveProtocol(request, response);
    const accountId = searchParams.get("login");
    if (accountId === null) {
      return response.setHeader("Content-Type", "text/html").end("<form><input name=login aria-label=Login></form>");
    }
    if (!accountId) return provider.interactionFinished(request, response, { error: "access_denied" });
    const grant = new provider.Grant({ accountId, clientId: "screener" });
    grant.addOIDCScope("openid email");
    await provider.interactionFinished(request, response, { login: { accountId }, consent: { grantId: await grant.save() } });
  });
  console.log(issuer);
});
