/** A task's handle as one word that a shell leaves alone. */
import * as Base64Url from "effect/encoding/Base64Url"
import * as Result from "effect/Result"

/** The word. */
export const encode = (handle: unknown): string => Base64Url.encode(JSON.stringify(handle))

/** The JSON text in a word. It is empty if there is none. */
export const decode = (word: string): string => Result.getOrElse(Base64Url.decodeString(word.trim()), () => "")
