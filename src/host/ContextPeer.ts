/** One peer as one login of one user has it. Its connection, lists, cached answers and notices belong to it alone. */
import * as Context from "effect/Context"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Redacted from "effect/Redacted"
import * as Scope from "effect/Scope"
import * as CurrentContext from "../auth/CurrentContext.ts"
import * as Fork from "../internal/Fork.ts"
import * as Timer from "../internal/Timer.ts"
import * as ListSync from "../peer/ListSync.ts"
import type { Session } from "../peer/Session.ts"
import type { ListKind } from "../protocol/Notice.ts"
import type { Owner } from "../rpc/Owner.ts"
import { type Events, Reporter } from "./Events.ts"
import type { HostedPeer } from "./HostedPeer.ts"
import { type OwnerOf, SavedLists } from "./SavedLists.ts"
import { Supervisor } from "./Supervisor.ts"

type Login = Pick<Owner, "user" | "token">

const contextOf = (peer: string, { user, token }: Login): CurrentContext.AuthContext => {
  if (token !== undefined) return { key: user ?? "", credentials: { [peer]: Redacted.make(token) } }
  return user === undefined ? CurrentContext.operator : { key: user }
}

/** A peer for one login. Nothing starts until it is used. */
export class ContextPeer implements Owner, ListSync.Observer {
  readonly hosted: HostedPeer
  readonly user: Login["user"]
  readonly token: Login["token"]
  readonly services: Context.Context<never>
  readonly events: Events
  readonly reporter: Reporter
  readonly notice: Owner["notice"]
  readonly log: Owner["log"]
  readonly supervisor: Supervisor
  readonly lists: ListSync.Lists
  /** Set if it may be listed while it is not running. */
  readonly saved: SavedLists | undefined
  readonly fork: Fork.Fork
  /** Completes when no new operation will get it: its login is over, or it is closed. */
  readonly retired = Deferred.makeUnsafe<void>()
  /** The background work that `Following` shares between all who want it. */
  following: { readonly stop: () => void; count: number } | undefined
  readonly #scope = Scope.makeUnsafe("parallel")
  #uses = 0
  #idleSince = 0

  constructor(hosted: HostedPeer, login: Login, events: Events, ownerOf: OwnerOf) {
    const { name, connector, admission, idleTimeouts } = hosted
    const { user, token } = login
    const services = Context.add(hosted.services, CurrentContext.Current, contextOf(name, login))
    this.hosted = hosted
    this.user = user
    this.token = token
    this.services = services
    this.events = events
    this.reporter = new Reporter(name, events, hosted.log, this)
    this.notice = this.reporter.notice
    this.log = this.reporter.log
    this.fork = Fork.make(services, this.#scope)
    this.lists = ListSync.make({ connector, owner: this, fork: this.fork, observer: this })
    // The stderr of a process is for whoever configured it.
    const stderr = user === undefined || hosted.isUsersOwn ? undefined : hosted.toOperator.notice
    const deps = {
      connector,
      admission,
      idleTimeouts,
      services,
      owner: this,
      isShared: false,
      notice: this.notice,
      stderr
    }
    const isRemoved = hosted.scope.state._tag === "Closed"
    this.supervisor = hosted.sharedProcess ?? new Supervisor(deps, isRemoved)
    this.saved = isRemoved ? undefined : (hosted.savedStore ?? idleTimeouts) && new SavedLists(this, ownerOf)
    hosted.contextPeers.add(this)
  }

  /** The session that calls may go out on right now: open, listed, and listening if it can. */
  get readySession(): Session | undefined {
    const { session } = this.supervisor
    return this.lists("tools").answerFrom(session) === undefined || session?.changes.isPaused() === true
      ? undefined
      : session
  }

  /** Set if it holds something of a login that can change. Tells whether the credentials are still that login's. */
  get isSameLogin(): Effect.Effect<boolean> | undefined {
    const { lastSession } = this.supervisor
    return lastSession === undefined ? this.saved?.isSameLogin : lastSession.isSameLogin
  }

  get isRetired(): boolean {
    return Deferred.isDoneUnsafe(this.retired)
  }

  idleMs(): number | undefined {
    return this.#uses > 0 ? undefined : Timer.now(this.hosted.connector.clock) - this.#idleSince
  }

  fetchBegan(): (() => void) | undefined {
    const { idleStop } = this.supervisor
    idleStop?.begin()
    return idleStop && (() => idleStop.end("listing"))
  }

  answered(kind: ListKind, session: Session, isChanged: boolean): void {
    if (kind === "tools" || kind === "prompts") this.saved?.answered(kind, session)
    if (isChanged) this.events.changes.publish()
  }

  /** Notes that an operation or a stream is using it. */
  acquire(): void {
    this.#uses++
  }

  release(): void {
    if (--this.#uses > 0) return
    this.#idleSince = Timer.now(this.hosted.connector.clock)
    if (this.isRetired) this.#closeLater()
  }

  /** Keeps it in use, and its connection from being stopped as idle, until the scope closes. */
  get holdForCalls(): Effect.Effect<void, never, Scope.Scope> {
    const { idleStop } = this.supervisor
    return Effect.acquireRelease(
      Effect.sync(() => {
        this.acquire()
        idleStop?.begin()
      }),
      () =>
        Effect.sync(() => {
          idleStop?.end("call")
          this.release()
        })
    )
  }

  /** Lets those who are using it finish, and then closes it. */
  retire(): void {
    if (!Deferred.doneUnsafe(this.retired, Effect.void)) return
    this.saved?.forget()
    this.events.peersChanged()
    if (this.#uses === 0) this.#closeLater()
  }

  /** Ends its connection, unless that is shared, and drops all that it holds. */
  close(): Effect.Effect<void> {
    const { hosted } = this
    return Effect.gen({ self: this }, function* () {
      if (hosted.sharedProcess === undefined) yield* this.supervisor.close()
      yield* Deferred.succeed(this.retired, undefined)
      yield* Scope.close(this.#scope, Exit.void)
      for (const cache of hosted.connector.caches.all) cache.forget(this)
      hosted.contextPeers.delete(this)
    }).pipe(Effect.uninterruptible)
  }

  #closeLater(): void {
    const { hosted } = this
    if (hosted.contextPeers.has(this)) Fork.make(hosted.services, hosted.scope)(this.close())
  }
}
