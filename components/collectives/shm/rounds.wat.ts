// The build assembles this into rounds.wasm.js. The rounds are in WebAssembly because that is quick from its first call,
// where V8 would spend longer compiling their JavaScript than ten thousand barriers take. segment.ts has the contract.
import * as layout from './layout';

const { CELL_BYTES, DECLINES, HALF_BYTES, INLINE_SLOT, IS_AWAITED, LINE, PART_BYTES, ROUND, SLEEPS_FOR, STAMP } =
  layout;

/** The cell of a rank in a row. The control cells are row 0. */
const cell = (row: string, rank: string) => `(i32.add ${row} (i32.mul ${rank} (i32.const ${CELL_BYTES})))`;
const control = (rank: string) => cell('(i32.const 0)', rank);
const ownPart = (offset: number) => `(i32.add (global.get $ownPart) (i32.const ${offset}))`;
const wholeLines = (bytes: string) => `(i32.and (i32.add ${bytes} (i32.const ${LINE - 1})) (i32.const ${-LINE}))`;
const increment = (local: string) => `(local.set ${local} (i32.add (local.get ${local}) (i32.const 1)))`;
const RANK = '(global.get $rank)';
const AWAITED = '(global.get $awaited)';

export default `(module
  (import "unit" "memory" (memory 1))
  (import "unit" "kernels" (table 1 funcref))
  (import "host" "rank" (global $rank i32))
  (import "host" "size" (global $size i32))
  (import "host" "rowBytes" (global $rowBytes i32))
  (import "host" "parts" (global $parts i32))
  (import "host" "ownPart" (global $ownPart i32))
  (import "host" "wake" (func $wake (param i32)))
  (import "host" "throwMismatch" (func $throwMismatch (param i32)))
  (import "host" "combine" (func $combineInJavaScript (param i32 i32 i32 i32)))

  ;; Always odd, so that it is never the 0 of an unused cell.
  (global $round (mut i32) (i32.const 1))
  (global $stamp (mut i32) (i32.const 0))
  (global $half (mut i32) (i32.const 0))
  (global $rowsUsed (mut i32) (i32.const 0))
  (global $bytesUsed (mut i32) (i32.const 0))
  ;; Of the round that was last reserved: its row, rank 0's slot, and the distance to each next rank's.
  (global $row (mut i32) (i32.const 0))
  (global $slots (mut i32) (i32.const 0))
  (global $stride (mut i32) (i32.const 0))
  (global $isPosted (mut i32) (i32.const 0))
  ;; What isReady waits for: the ranks from $awaited up to $awaitedEnd, to post in a row as this rank has there.
  (global $awaitedRow (mut i32) (i32.const 0))
  (global $awaited (export "awaited") (mut i32) (i32.const 0))
  (global $awaitedEnd (mut i32) (i32.const 0))
  (global $isDeclined (export "isDeclined") (mut i32) (i32.const 0))
  (global $rounds (export "rounds") (mut f64) (f64.const 0))
  (global $bytesWritten (export "bytesWritten") (mut f64) (f64.const 0))

  (func $rowAt (param $index i32) (result i32)
    (i32.mul (global.get $rowBytes)
      (i32.add (i32.mul (global.get $half) (i32.const ${layout.ROWS_PER_HALF})) (i32.add (local.get $index) (i32.const 1)))))

  (func $slotOf (export "slotOf") (param $rank i32) (result i32)
    (i32.add (global.get $slots) (i32.mul (local.get $rank) (global.get $stride))))

  (func $changeHalves
    (global.set $half (i32.eqz (global.get $half)))
    (global.set $rowsUsed (i32.const 0))
    (global.set $bytesUsed (i32.const 0)))

  (func $await (param $row i32) (param $first i32) (param $end i32)
    (global.set $awaitedRow (local.get $row))
    (global.set $awaited (local.get $first))
    (global.set $awaitedEnd (local.get $end)))

  (func $isReady (export "isReady") (param $spins i32) (result i32) (local $own i32) (local $other i32) (local $round i32)
    (local.set $own ${cell('(global.get $awaitedRow)', RANK)})
    (local.set $round (i32.load offset=${ROUND} (local.get $own)))
    (loop $look
      (if (i32.ge_u ${AWAITED} (global.get $awaitedEnd)) (then (return (i32.const 1))))
      (local.set $other ${cell('(global.get $awaitedRow)', AWAITED)})
      (if (i32.eq (i32.atomic.load offset=${ROUND} (local.get $other)) (local.get $round))
        (then
          (if (i32.ne (i32.load offset=${STAMP} (local.get $other)) (i32.load offset=${STAMP} (local.get $own)))
            (then (call $throwMismatch ${AWAITED})))
          (global.set $isDeclined (i32.or (global.get $isDeclined) (i32.load offset=${DECLINES} (local.get $other))))
          (global.set $awaited (i32.add ${AWAITED} (i32.const 1)))
          (br $look)))
      (br_if $look (i32.ge_s (local.tee $spins (i32.sub (local.get $spins) (i32.const 1))) (i32.const 0))))
    (i32.const 0))

  (func $reserve (export "reserve") (param $bytes i32) (param $spins i32) (result i32) (local $span i32)
    (global.set $isPosted (i32.const 0))
    (if (i32.gt_u (local.get $bytes) (i32.const ${CELL_BYTES - INLINE_SLOT}))
      (then (local.set $span ${wholeLines('(local.get $bytes)')})))
    (if (i32.or
          (i32.eq (global.get $rowsUsed) (i32.const ${layout.ROWS_PER_HALF}))
          (i32.gt_u (i32.add (global.get $bytesUsed) (local.get $span)) (i32.const ${HALF_BYTES})))
      (then
        (call $await (call $rowAt (i32.const 0)) (i32.const 0) (global.get $size))
        (if (i32.eqz (call $isReady (local.get $spins))) (then (return (i32.const 0))))
        (call $changeHalves)))
    (global.set $row (call $rowAt (global.get $rowsUsed)))
    (if (local.get $span)
      (then
        (global.set $stride (i32.const ${PART_BYTES}))
        (global.set $slots (i32.add (global.get $parts)
          (i32.add (i32.mul (global.get $half) (i32.const ${HALF_BYTES})) (global.get $bytesUsed)))))
      (else
        (global.set $stride (i32.const ${CELL_BYTES}))
        (global.set $slots (i32.add (global.get $row) (i32.const ${INLINE_SLOT})))))
    (global.set $rowsUsed (i32.add (global.get $rowsUsed) (i32.const 1)))
    (global.set $bytesUsed (i32.add (global.get $bytesUsed) (local.get $span)))
    (call $slotOf ${RANK}))

  (func $post (export "post") (param $stamp i32) (param $written i32) (param $first i32) (param $end i32) (param $isMutual i32)
    (local $own i32)
    (local.set $own ${cell('(global.get $row)', RANK)})
    (global.set $round (i32.add (global.get $round) (i32.const 2)))
    ;; A difference that no rank has looked at stays in all later stamps.
    (global.set $stamp (i32.mul (i32.xor (global.get $stamp) (local.get $stamp)) (i32.const 0x01000193)))
    (i32.store offset=${STAMP} (local.get $own) (global.get $stamp))
    (i32.store offset=${DECLINES} (local.get $own) (i32.eq (local.get $written) (i32.const ${layout.DECLINED})))
    (global.set $isDeclined (i32.const 0))
    ;; This store is a full fence, so either a rank sees the cell before it sleeps, or we see that it sleeps.
    (i32.atomic.store offset=${ROUND} (local.get $own) (global.get $round))
    (if (i32.atomic.load offset=${IS_AWAITED} ${control(RANK)}) (then (call $wakeSleepers)))
    (global.set $isPosted (i32.const 1))
    (global.set $rounds (f64.add (global.get $rounds) (f64.const 1)))
    (global.set $bytesWritten (f64.add (global.get $bytesWritten) 
      (f64.max (f64.convert_i32_s (local.get $written)) (f64.const 0))))
    (call $await (global.get $row) (local.get $first) (local.get $end))
    ;; The other half will be free when this round ends. Changing to it keeps a loop within a few lines of memory.
    (if (local.get $isMutual) (then (call $changeHalves))))

  (func $wakeSleepers (local $other i32) (local $me i32)
    (local.set $me (i32.add ${RANK} (i32.const 1)))
    (i32.atomic.store offset=${IS_AWAITED} ${control(RANK)} (i32.const 0))
    (loop $next
      (if (i32.eq (local.get $me)
            (i32.atomic.rmw.cmpxchg offset=${SLEEPS_FOR} ${control('(local.get $other)')} (local.get $me) (i32.const 0)))
        (then (call $wake (local.get $other))))
      ${increment('$other')}
      (br_if $next (i32.lt_u (local.get $other) (global.get $size)))))

  (func (export "requestWakeUp")
    (i32.atomic.store offset=${SLEEPS_FOR} ${control(RANK)} (i32.add ${AWAITED} (i32.const 1)))
    (i32.atomic.store offset=${IS_AWAITED} ${control(AWAITED)} (i32.const 1)))

  ;; Takes back the cell of a round that has not ended, so that a rank which comes late waits, and hears why.
  (func (export "abandon")
    (if (global.get $isPosted)
      (then (i32.atomic.store offset=${ROUND} ${cell('(global.get $row)', RANK)} (i32.const 0)))))

  ;; Brackets the operands as tuned does, so that the bits of a result do not depend on which of the two serves a call:
  ;; the first ranks pair up until a power of two remains, and these corners combine as a binary tree. Returns where the
  ;; result of $count corners from $first lies.
  (func $foldCorners (param $kernel i32) (param $target i32) (param $skip i32) (param $length i32)
    (param $first i32) (param $count i32) (param $pairs i32) (param $spare i32) (result i32)
    (local $left i32) (local $right i32) (local $next i32)
    (if (local.tee $count (i32.shr_u (local.get $count) (i32.const 1)))
      (then
        (local.set $next (i32.add (local.get $spare) ${wholeLines('(local.get $length)')}))
        (local.set $left (call $foldCorners (local.get $kernel) (local.get $spare) (local.get $skip) (local.get $length)
          (local.get $first) (local.get $count) (local.get $pairs) (local.get $spare)))
        (local.set $right (call $foldCorners (local.get $kernel) (local.get $next) (local.get $skip) (local.get $length)
          (i32.add (local.get $first) (local.get $count)) (local.get $count) (local.get $pairs) (local.get $next))))
      (else
        (if (i32.ge_u (local.get $first) (local.get $pairs))
          (then (return (i32.add (call $slotOf (i32.add (local.get $first) (local.get $pairs))) (local.get $skip)))))
        (local.set $left (i32.add (call $slotOf (i32.shl (local.get $first) (i32.const 1))) (local.get $skip)))
        (local.set $right (i32.add (local.get $left) (global.get $stride)))))
    (if (i32.lt_s (local.get $kernel) (i32.const 0))
      (then (call $combineInJavaScript (local.get $target) (local.get $left) (local.get $right) (local.get $length)))
      (else (call_indirect (param i32 i32 i32 i32)
        (local.get $target) (local.get $left) (local.get $right) (local.get $length) (local.get $kernel))))
    (local.get $target))

  (func $fold (export "fold") (param $kernel i32) (param $target i32) (param $skip i32) (param $length i32) (local $corners i32)
    (local.set $corners (i32.shr_u (i32.const 0x80000000) (i32.clz (global.get $size))))
    (drop (call $foldCorners (local.get $kernel) (local.get $target) (local.get $skip) (local.get $length)
      (i32.const 0) (local.get $corners) (i32.sub (global.get $size) (local.get $corners)) ${ownPart(layout.TEMPORARIES)})))

  (func (export "oneRound") (param $stamp i32) (param $spins i32) (param $bytes i32) (param $written i32)
    (param $first i32) (param $end i32) (param $isMutual i32) (param $skip i32) (param $length i32) (param $kernel i32)
    (result i32) (local $at i32)
    (if (i32.eqz (global.get $isPosted))
      (then
        (if (i32.eqz (local.tee $at (call $reserve (local.get $bytes) (local.get $spins)))) (then (return (i32.const 0))))
        (if (local.get $written) (then (memory.copy (local.get $at) ${ownPart(layout.INBOX)} (local.get $written))))
        (call $post (local.get $stamp) (local.get $written) (local.get $first) (local.get $end) (local.get $isMutual))))
    (if (i32.eqz (call $isReady (local.get $spins))) (then (return (i32.const 0))))
    (global.set $isPosted (i32.const 0))
    (if (i32.eqz (local.get $length)) (then (return (i32.const 1))))
    (local.set $at ${ownPart(layout.OUTBOX)})
    (if (i32.ne (local.get $kernel) (i32.const ${layout.NO_REDUCTION}))
      (then (call $fold (local.get $kernel) (local.get $at) (i32.const 0) (local.get $length)))
      (else (loop $next
        (memory.copy (local.get $at) (i32.add (call $slotOf (local.get $first)) (local.get $skip)) (local.get $length))
        (local.set $at (i32.add (local.get $at) (local.get $length)))
        ${increment('$first')}
        (br_if $next (i32.lt_u (local.get $first) (local.get $end))))))
    (i32.const 1))

  (func (export "endCall") (global.set $isPosted (i32.const 0))))`;
