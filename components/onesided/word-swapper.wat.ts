// The build assembles this into word-swapper.wasm.js.
export default `(module
  (import "unit" "memory" (memory 1))
  (func (export "swap") (param $part i32) (param $before i32) (param $after i32) (param $length i32) (result i32)
    (local $done i32) (local $expected i64)
    (block $changed (loop $word
      (local.set $expected (i64.load (i32.add (local.get $before) (local.get $done))))
      (br_if $changed (i64.ne (local.get $expected) (i64.atomic.rmw.cmpxchg
        (i32.add (local.get $part) (local.get $done))
        (local.get $expected)
        (i64.load (i32.add (local.get $after) (local.get $done))))))
      (local.set $done (i32.add (local.get $done) (i32.const 8)))
      (br_if $word (i32.lt_u (local.get $done) (local.get $length)))))
    (local.get $done)))`;
