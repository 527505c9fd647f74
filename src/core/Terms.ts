/** Splits text in any script into the terms that a search compares. */
import { stemmer } from "stemmer"

/** English words that say nothing of a subject: grammar, and the phrases in which people ask for things. */
const stopWords = new Set(
  `a about above across after again against all along already also although always am among an and another any anyone
  anything are aren around as at be because been before being below between both but by can cannot could couldn d did
  didn do does doesn doing don during e each eg either else especially etc even ever every few for from further g had has
  have haven having he hello her here hers hey hi him his how however i if in including into is isn it its itself just
  kindly ll m many may me might mine more most much must my myself neither no nor not of on onto or other others our ours
  own per please possible quite rather re really regarding s same shall she should so some someone something such sure t
  than thank thanks that the their theirs them then there these they this those though through throughout thus to too
  toward towards until upon us ve very via was wasn we well were what whatever when where whether which while who whom
  whose why will with within without won would yet you your yours
  able appreciate assist assistance give greatly help know let like need provide specific specifically tell try trying
  want wondering`.split(/\s+/)
)

/** Scripts that are written without spaces, or whose words take endings without one. */
const unspaced = String.raw`\p{scx=Han}\p{scx=Hira}\p{scx=Kana}\p{sc=Hang}\p{sc=Thai}\p{sc=Laoo}\p{sc=Khmr}\p{sc=Mymr}`
const letter = String.raw`(?:(?![${unspaced}])[\p{L}\p{M}\p{N}])`
const tokens = new RegExp(String.raw`((?:(?=[\p{L}\p{M}])[${unspaced}])+)|${letter}+`, "gu")

/** Where a name such as `getHTTPStatus2` divides. The `s` of `PDFs` stays with it. */
const boundary = /(?<=\p{Ll})(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll}{2})|(?<=\p{L}{3})(?=\d)|(?<=\d)(?=\p{L}{3})/u

const maxWordLength = 40

/** Without the accents and vowel signs that people leave out when they type. */
const fold = (word: string): string =>
  word
    .toLowerCase()
    .normalize("NFD")
    .replace(/[\u0300-\u036f\u0591-\u05c7\u064b-\u065f]/g, "")

const ofWord = (word: string): ReadonlyArray<string> => {
  const parts = word.split(boundary)
  // `GitHub` is also sought as `github`.
  return (parts.length === 2 ? [...parts, word] : parts)
    .map((part) => fold(part.slice(0, maxWordLength)))
    .flatMap((part) => (stopWords.has(part) || part === "" ? [] : stemmer(part)))
}

/** Each pair of neighbours, and each Han character, which is often a word by itself. */
const ofUnspaced = (run: string): ReadonlyArray<string> => {
  const signs = Array.from(run)
  if (signs.length === 1) return signs
  const pairs = signs.slice(1).map((sign, index) => signs[index] + sign)
  return [...pairs, ...signs.filter((sign) => /\p{sc=Han}/u.test(sign))]
}

/** A term that words which begin alike share. It stands in for a stemmer in other languages than English. */
export const prefixOf = (term: string): string | undefined => {
  const length = term < "\u0080" ? 5 : 4
  return term.length < length ? undefined : `${term.slice(0, length)}*`
}

/** Gives the terms of a text, in order. It remembers the words that it has seen, so keep it for one job only. */
export const makeSplitter = (): ((text: string) => Array<string>) => {
  const known = new Map<string, ReadonlyArray<string>>()
  return (text) => {
    const terms: Array<string> = []
    for (const [token, run] of text.normalize("NFKC").matchAll(tokens)) {
      let found = known.get(token)
      if (found === undefined) known.set(token, (found = run === undefined ? ofWord(token) : ofUnspaced(run)))
      terms.push(...found)
    }
    // A tool may be named `help`.
    return terms.length > 0 ? terms : (text.toLowerCase().match(/[a-z]+/g) ?? [])
  }
}
