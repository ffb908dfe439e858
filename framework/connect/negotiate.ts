import { MIN_FRAGMENT } from '../contracts/transport';
import { messageOf, RankwireError } from '../errors';
import { describeNetworkRealm } from '../native/realm';
import { checkCompatible, chooseRoute, makeCard, type Card } from '../peers/card';
import { Team } from '../peers/team';
import { TRANSPORTS, type Transports } from '../peers/transports';
import { PROGRESS } from '../progress/progress';
import type { Registry } from '../registry/registry';
import { Control } from './control';
import { refused, type Conversation } from './conversation';

const TRIAL_TIMEOUT_MS = 10_000;

/** Agrees on the best transport that really carries a message between two runtimes that know each other's secret. */
export async function negotiate(
  registry: Registry,
  conversation: Conversation,
  rank: 0 | 1,
  secret: string,
): Promise<Team> {
  const realm = JSON.stringify(describeNetworkRealm());
  const nearby = (await conversation.trade({ realm })).realm === realm;
  const transports = nearby ? registry.resolve(TRANSPORTS) : await registry.resolve(TRANSPORTS).beyondLoopback();
  const failed = new Map<string, string>();
  await transports.openFirst();
  for (let everythingOpen = false, attempt = 0; ; attempt++) {
    const mine = withoutFailed(makeCard(transports, registry.sharedSettings), failed);
    const theirs = checkCard((await conversation.trade({ card: mine })).card, conversation.label);
    checkCompatible(mine, theirs, conversation.label);
    const name = chooseTransport(transports, mine, theirs, conversation.label, everythingOpen);
    if (name !== null) {
      const cardOf = (member: number) => (member === rank ? mine : theirs);
      const labelOf = (member: number) => (member === rank ? 'this side' : conversation.label);
      const team = new Team(registry, transports, { rank, size: 2, secret: `${secret}${attempt}`, cardOf, labelOf });
      const problem = await tryOut(registry, conversation, team);
      if (problem === null) return team;
      failed.set(name, problem);
    }
    await transports.openAll();
    everythingOpen = true;
  }
}

function chooseTransport(transports: Transports, mine: Card, theirs: Card, label: string, lastChance: boolean) {
  try {
    return chooseRoute(transports, mine, theirs, label).transport.name;
  } catch (error) {
    if (lastChance) throw error;
    return null;
  }
}

/** Null if a message got through each way; otherwise why not, and the team is gone. */
async function tryOut(registry: Registry, conversation: Conversation, team: Team): Promise<string | null> {
  const progress = registry.resolve(PROGRESS);
  const control = new Control(registry, team);
  let problem: string | null = 'the handshake broke off';
  try {
    // Neither may call before the other can admit it.
    await conversation.trade({});
    control.say('hello');
    const echo = control.hear('hello');
    conversation.onAbort = (error) => echo.cancel(error);
    const mine = await progress.promise(echo, TRIAL_TIMEOUT_MS, undefined).then(() => null, messageOf);
    const { problem: theirs } = await conversation.trade({ problem: mine });
    return (problem = mine ?? (theirs === null ? null : String(theirs)));
  } finally {
    if (problem !== null) team.abandon(new RankwireError('CLOSED', problem));
  }
}

function withoutFailed(card: Card, failed: ReadonlyMap<string, string>): Card {
  const refusals = [...card.refusals, ...[...failed].map(([name, problem]) => `${name}: ${problem}`)];
  return { ...card, offers: card.offers.filter(({ name }) => !failed.has(name)), refusals };
}

function checkCard(value: unknown, label: string): Card {
  const { settings, offers, refusals } = (value ?? {}) as Partial<Card>;
  const isOffer = (offer: Card['offers'][number]) =>
    typeof offer?.name === 'string' &&
    Number.isFinite(offer.priority) &&
    Number.isInteger(offer.maxFragment) &&
    offer.maxFragment >= MIN_FRAGMENT;
  if (settings && Array.isArray(refusals) && Array.isArray(offers) && offers.every(isOffer)) return value as Card;
  throw refused(`${label} described its transports in a form that is not understood`);
}
