// One runtime's conversation with its model: when it began, its turns, and the tool calls that are open.
import { now } from '../../core/clock.ts';
import type { ModelCall, ToolCallSpan } from '../../core/conversation.ts';
import { currentMoment, type Moment } from '../../linux/proc.ts';
import { type Call, ToolCalls } from '../tools/calls.ts';
import { summariseInput, summariseText, unknownInput } from '../tools/input.ts';
import type { Prompt } from './apis/api.ts';
import { ModelClock } from './clock.ts';
import { ModelReply, type RequestedCall } from './reply.ts';

export interface ConversationListener {
  /** With the time of a request that a model answered. An uncertain one may have been too small to be a prompt. */
  answered(askedAt: number, isCertain: boolean): void;
  modelCall(call: ModelCall): void;
  toolCall(call: ToolCallSpan): void;
}

/** What the conversations of a run share, so that ids and turns count on across runtimes and restarts. */
export interface ConversationLog extends ConversationListener {
  modelCalls: number;
  turns: number;
  /** The readers that have bytes left to look at. They put off decompression until a decision needs it. */
  readonly behind: Set<{ catchUp(): void }>;
}

/** Brings all clocks and open calls up to the last byte that a runtime was sent. */
export function catchUp({ behind }: ConversationLog): void {
  if (behind.size === 0) return;
  for (const reader of behind) reader.catchUp();
  behind.clear();
}

export class Conversation {
  readonly clock = new ModelClock();
  readonly calls = new ToolCalls();
  readonly log: ConversationLog;
  readonly step: string | undefined;
  turn: string | undefined;
  /** The runtime has offered its model tools, so the text of a reply is never a command. */
  usesTools = false;
  /** The model has answered inside a tunnel that was not inspected, where telemetry can pass for an answer. */
  isEncrypted = false;
  /** Called whenever the model has replied, or may have. */
  onReply: (() => void) | undefined;
  /** Called where the first request returns the results of tool calls that outgate never saw. */
  onResumed: (() => void) | undefined;
  #hasUnreadAnswer = false;

  constructor(log: ConversationLog, step?: string) {
    this.log = log;
    this.step = step;
  }

  /** Whether an answer that cannot be read would still move the clock, or show that tool calls go unseen. */
  get needsUnreadAnswers(): boolean {
    return !this.clock.isSettled || !(this.usesTools || this.#hasUnreadAnswer);
  }

  /** The model has answered a prompt. */
  settle(moment: Moment): void {
    this.clock.settle(moment);
    this.onReply?.();
  }

  /** Something has replied that may have been the model. */
  doubt(moment: Moment): void {
    this.clock.doubt(moment);
    this.onReply?.();
  }

  /** A model's host has answered inside a tunnel, or in a format that has no reader. */
  noteUnreadAnswer(askedAt: number, isToPrompt: boolean): void {
    if (isToPrompt) this.clock.settle(currentMoment());
    else this.clock.start(currentMoment());
    this.#hasUnreadAnswer ||= isToPrompt;
    if (this.calls.areRead) this.noteReadAnswer();
    this.onReply?.();
    this.reportAnswer(askedAt);
  }

  /** A readable side call, as for a title, says nothing of the tool calls in a main conversation that is not read. */
  noteReadAnswer(): void {
    this.calls.areRead = this.usesTools || !this.#hasUnreadAnswer;
  }

  reportAnswer(askedAt: number): void {
    if (this.step === undefined && this.clock.answered) this.log.answered(askedAt, this.clock.isSettled);
  }
}

/** One inference request and its reply, over HTTP or a WebSocket. */
export class ModelExchange {
  readonly reply: ModelReply;
  readonly #conversation: Conversation;
  readonly #call: Pick<ModelCall, 'id' | 'host' | 'model' | 'status' | 'startedAt' | 'firstByteMs' | 'turn'>;
  readonly #isInTurn: boolean;
  /** When the reply began. No tool that it calls can have started earlier. */
  #repliedAt: Moment | undefined;

  constructor(conversation: Conversation, prompt: Prompt, host: string, startedAt: number) {
    const { calls, log } = conversation;
    const id = ++log.modelCalls;
    this.#conversation = conversation;
    this.#isInTurn = prompt.offersTools || prompt.results.length > 0;
    conversation.usesTools ||= prompt.offersTools;
    this.reply = new ModelReply((call) => this.#open(call), !conversation.usesTools);

    if (prompt.results.length > 0 && !conversation.clock.earliest) {
      calls.hasForgotten = true;
      conversation.onResumed?.();
    }
    const answered = prompt.results.length > 0 ? calls.answeredBy(prompt.results) : undefined;
    // A sub-agent's first request is a new prompt, but part of the turn whose tool call started it.
    const delegating = prompt.offersTools ? calls.open.filter(({ kind }) => kind === 'delegate') : [];
    if (prompt.results.length === 0) for (const call of delegating) call.hasSubAgent = true;
    const turn =
      (answered ?? delegating.at(-1))?.tool?.turn ?? (prompt.results.length > 0 ? conversation.turn : undefined);
    this.#call = { id, host, model: prompt.model, startedAt, turn };

    // No result comes back for a reply that failed or was not read, so the next prompt ends what that began.
    const isNextPrompt = this.#isInTurn || !conversation.usesTools;
    const isEnded = ({ tool, modelCall, isFromFailedReply }: Call) =>
      (answered !== undefined && modelCall === answered.modelCall) ||
      (isNextPrompt && modelCall !== undefined && (!tool || isFromFailedReply === true));
    if (calls.open.length > 0) calls.close(isEnded, currentMoment());
  }

  get isAccepted(): boolean {
    return this.#repliedAt !== undefined;
  }

  respond(status: number): void {
    this.#call.status = status;
    if (status >= 200 && status < 300) this.#repliedAt = currentMoment();
  }

  noteFirstByte(): void {
    this.#call.firstByteMs ??= now() - this.#call.startedAt;
  }

  /** A message of the reply has been read. One that is not understood may still make the runtime act. */
  noteMessage(): void {
    if (!this.#repliedAt || (this.reply.hasFailed && !this.reply.isRecognised)) return;
    if (this.reply.isRecognised) this.#conversation.noteReadAnswer();
    if (!this.#conversation.clock.isSettled) this.#conversation.settle(this.#repliedAt);
  }

  /** The rest of the reply cannot be read, so it may call any tool. */
  giveUp(): void {
    this.noteMessage();
    const { calls } = this.#conversation;
    if (this.#repliedAt && calls.areKnown) calls.add({ ...unknownInput(), ...this.#unnamed(this.#repliedAt) });
  }

  end(isComplete: boolean): void {
    const { reply } = this;
    const conversation = this.#conversation;
    const succeeded = this.isAccepted && !reply.hasFailed && (isComplete || reply.isFinished);
    if (succeeded) {
      reply.endToolCalls();
      this.#succeed();
    } else {
      // A runtime may run a call that came whole, though the reply was then cut.
      reply.endWholeToolCalls();
      for (const call of conversation.calls.open) call.isFromFailedReply ||= call.modelCall === this.#call.id;
    }
    conversation.log.modelCall({
      ...this.#call,
      succeeded,
      durationMs: now() - this.#call.startedAt,
      inputTokens: reply.inputTokens,
      outputTokens: reply.outputTokens,
      tools: reply.toolNames,
      step: conversation.step,
    });
  }

  #succeed(): void {
    const { reply } = this;
    const conversation = this.#conversation;
    if (this.#isInTurn) this.#enterTurn();
    if (!reply.isRecognised || reply.hasOverflowed) this.giveUp();
    else if (reply.keptText && !conversation.usesTools && this.#repliedAt) {
      conversation.calls.add({ ...summariseText(reply.keptText), ...this.#unnamed(this.#repliedAt) });
    }
    this.noteMessage();
    conversation.reportAnswer(this.#call.startedAt);
  }

  /** The fields of a call that stands for a reply whose tool calls are not known. */
  #unnamed(opened: Moment) {
    return { tool: undefined, modelCall: this.#call.id, opened };
  }

  /** A turn is counted only once it is answered, so that a request that is sent again does not skip a number. */
  #enterTurn(): string {
    this.#call.turn ??= String(++this.#conversation.log.turns);
    this.#conversation.turn = this.#call.turn;
    return this.#call.turn;
  }

  #open({ id: givenId, name, input }: RequestedCall): void {
    if (!this.#repliedAt) return;
    const { calls, log, step } = this.#conversation;
    const modelCall = this.#call.id;
    const id = givenId ?? `${modelCall}.${this.reply.toolNames.length}`;
    const turn = this.#enterTurn();
    const summary = summariseInput(name, input);
    const span = { id, name, turn, modelCall, hosts: [...summary.hosts], startedAt: now(), step };
    const onClose = () => log.toolCall({ ...span, endedAt: now() });
    this.#conversation.usesTools = true;
    calls.modelHost = this.#call.host;
    this.#conversation.noteReadAnswer();
    calls.add({ ...summary, tool: { name, id, turn }, modelCall, opened: this.#repliedAt, onClose });
    log.toolCall(span);
  }
}
