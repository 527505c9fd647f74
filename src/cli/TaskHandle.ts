/** A task's handle as one word that a shell leaves alone. */
import * as Base64Url from "effect/encoding/Base64Url"
import * as Option from "effect/Option"
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import * as JsonRpc from "../protocol/JsonRpc.ts"
import { Handle } from "../protocol/Task.ts"

/** The word. */
export const encode = (handle: Handle): string => Base64Url.encode(JSON.stringify(handle))

/** The handle in a word, if it holds one. */
export const decode = (word: string): Handle | undefined =>
  Option.getOrUndefined(
    Schema.decodeUnknownOption(Handle)(JsonRpc.parse(Result.getOrElse(Base64Url.decodeString(word.trim()), () => "")))
  )
