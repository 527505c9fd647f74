/** The cookies of one legacy session, by which a load balancer keeps it on one server. */
import * as Cookies from "effect/http/Cookies"
import type { HttpClientResponse } from "effect/http/HttpClientResponse"

/** The stored cookies, oldest first. */
export type CookieJar = ReadonlyArray<Cookies.Cookie>

/** A jar with no cookies. */
export const empty: CookieJar = []

const maxCookies = 32
/** Servers commonly refuse a header of 8 KiB. */
const maxHeaderLength = 6 * 1024

const lengthOf = ({ name, valueEncoded }: Cookies.Cookie): number => name.length + valueEncoded.length + 3

const isSendable = (cookie: Cookies.Cookie): boolean =>
  lengthOf(cookie) <= maxHeaderLength && /^[ -~]*$/.test(cookie.valueEncoded)

/** Adds the cookies that a response sets. The oldest make room for them. */
export const store = (jar: CookieJar, response: HttpClientResponse, now: number): CookieJar => {
  const received = Cookies.fromIterable(response.cookies.cookies.filter(isSendable))
  let room = maxHeaderLength
  return Cookies.mergeIntoArray(jar, response.request.url, received, now)
    .slice(-maxCookies)
    .reverse()
    .filter((cookie) => (room -= lengthOf(cookie)) >= 0)
    .reverse()
}

/** The `Cookie` header for a URL. The cookies in `configured` come first, and a server cannot replace them. */
export const header = (jar: CookieJar, url: URL, configured: string | undefined, now: number): string | undefined => {
  if (configured === undefined) return Cookies.toRequestCookieHeader(jar, url.href, now)
  const taken = Cookies.parseHeader(configured)
  const others = jar.filter(({ name }) => !Object.hasOwn(taken, name))
  const stored = Cookies.toRequestCookieHeader(others, url.href, now)
  return stored === undefined ? configured : `${configured}; ${stored}`
}
