/** Turns off what Effect's HTTP clients do by default that could leak a secret. */
import * as Context from "effect/Context"
import { constTrue } from "effect/Function"
import * as FetchHttpClient from "effect/http/FetchHttpClient"
import * as HttpClient from "effect/http/HttpClient"

/**
 * The services to make requests with. The HTTP client's spans would hold the URL, which can be a secret, and `fetch`
 * would follow a redirect to another origin with our headers.
 */
export const withSafeDefaults = (services: Context.Context<never>): Context.Context<never> =>
  services.pipe(
    Context.add(HttpClient.TracerDisabledWhen, constTrue),
    Context.add(FetchHttpClient.RequestInit, {
      ...Context.getOrUndefined(services, FetchHttpClient.RequestInit),
      redirect: "manual"
    })
  )
