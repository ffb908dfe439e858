import { isShortage, RankwireError } from '../errors';
import { describeNetworkRealm } from '../native/realm';
import { checkCard, chooseRoute, commonRoutes, makeCard, whyUnreachable, type Card } from '../peers/card';
import { dictionaryOf, isString } from '../peers/guards';
import { Team } from '../peers/team';
import { TRANSPORTS, type Transports } from '../peers/transports';
import { Procedure, waitFor, type Steps } from '../progress/procedure';
import { PROGRESS } from '../progress/progress';
import type { Registry } from '../registry/registry';
import { Control } from './control';
import { notUnderstood, refused, type Conversation } from './conversation';

const TRIAL_TIMEOUT_MS = 10_000;

/** Agrees on the best transport that really carries a message between two runtimes that know each other's secret. */
export async function negotiate(
  registry: Registry,
  conversation: Conversation,
  rank: 0 | 1,
  secret: string,
): Promise<Team> {
  const realm = JSON.stringify(describeNetworkRealm());
  const { realm: theirRealm } = await conversation.trade({ realm });
  if (!isString(theirRealm)) throw notUnderstood(conversation.label);
  const nearby = theirRealm === realm;
  const transports = nearby ? registry.resolve(TRANSPORTS) : await registry.resolve(TRANSPORTS).beyondLoopback();
  const failed = new Map<string, RankwireError>();
  await transports.openFirst();
  for (let everythingOpen = false, attempt = 0; ; attempt++) {
    const mine = withoutOffers(
      makeCard(transports),
      [...failed].map(([name, { message }]) => [name, message]),
    );
    const theirs = await tradeCards(transports, conversation, mine);
    const choice = chooseTransport(transports, mine, theirs, conversation.label);
    if (isString(choice)) {
      const cardOf = (member: number) => (member === rank ? mine : theirs);
      const labelOf = (member: number) => (member === rank ? 'this side' : conversation.label);
      const team = new Team(registry, transports, { rank, size: 2, secret: `${secret}${attempt}`, cardOf, labelOf });
      const problem = await tryOut(registry, conversation, team);
      if (problem === null) return team;
      failed.set(choice, problem);
    } else if (everythingOpen) {
      const isShort = transports.shortage !== undefined || [...failed.values()].some(isShortage);
      throw isShort ? new RankwireError('RESOURCE_EXHAUSTED', choice.message) : choice;
    }
    await transports.openAll();
    everythingOpen = true;
  }
}

/** Gives the other side's card, less the transports that cannot reach us from there, so that both sides choose alike. */
async function tradeCards(transports: Transports, conversation: Conversation, mine: Card): Promise<Card> {
  const theirs = checkCard((await conversation.trade({ card: mine })).card, conversation.label);
  const foundHere: Record<string, string> = {};
  for (const { transport, offer } of commonRoutes(transports, mine, theirs)) {
    const obstacle = whyUnreachable(transport, offer);
    if (obstacle) foundHere[offer.name] = obstacle;
  }
  const { obstacles } = await conversation.trade({ obstacles: foundHere });
  if (!dictionaryOf(isString)(obstacles)) throw notUnderstood(conversation.label);
  const foundOnlyThere = Object.entries(obstacles).filter(([name]) => !Object.hasOwn(foundHere, name));
  return withoutOffers(
    theirs,
    foundOnlyThere.map(([name, obstacle]) => [name, `it does not reach this side: ${obstacle}`]),
  );
}

function chooseTransport(transports: Transports, mine: Card, theirs: Card, label: string): string | RankwireError {
  try {
    return chooseRoute(transports, mine, theirs, label).transport.name;
  } catch (error) {
    return error as RankwireError;
  }
}

/** Null if a message got through each way; otherwise why not, and the team is gone. */
async function tryOut(registry: Registry, conversation: Conversation, team: Team): Promise<RankwireError | null> {
  let problem: RankwireError | null = refused('the handshake broke off');
  try {
    // Neither may call before the other can admit it.
    if (Object.keys(await conversation.trade({})).length > 0) throw notUnderstood(conversation.label);
    const trial = new Procedure('the trial of a transport', echo(new Control(registry, team)));
    const stop = (reason: RankwireError | null) => {
      if (reason !== null && !trial.settled) trial.cancel(reason);
    };
    conversation.onAbort = stop;
    const verdict = hearVerdict(conversation);
    // A side that has failed will not answer, so there is no use in waiting for it.
    verdict.then(stop, stop);
    const mine = await registry
      .resolve(PROGRESS)
      .promise(trial, TRIAL_TIMEOUT_MS, undefined)
      .then(
        () => null,
        (error: RankwireError) => error,
      );
    conversation.say({ problem: mine?.message ?? null });
    const theirs = await verdict;
    return (problem = mine ?? theirs);
  } finally {
    if (problem !== null) team.abandon(new RankwireError('CLOSED', problem.message));
  }
}

function* echo(control: Control): Steps<void> {
  control.say('hello');
  yield* waitFor(control.hear('hello'));
}

async function hearVerdict(conversation: Conversation): Promise<RankwireError | null> {
  const { problem } = await conversation.hear();
  if (problem === null) return null;
  if (isString(problem)) return new RankwireError('UNREACHABLE', problem);
  throw notUnderstood(conversation.label);
}

function withoutOffers(card: Card, reasons: readonly [name: string, reason: string][]): Card {
  const offers = card.offers.filter((offer) => !reasons.some(([name]) => name === offer.name));
  return { ...card, offers, refusals: [...card.refusals, ...reasons.map(([name, reason]) => `${name}: ${reason}`)] };
}
