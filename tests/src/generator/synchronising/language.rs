//! Each step of a program, as PTX and as CUDA. The source has a `goto` for each branch, which a compiler
//! treats as it does any other control flow.

use std::fmt::Display;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Language {
    Ptx,
    Cuda,
}

#[derive(Clone, Copy)]
pub(super) enum Test {
    Equal,
    Unequal,
}

pub(super) struct Text {
    language: Language,
    text: String,
    labels: usize,
    threads: u32,
    in_kernel: bool,
}

/// Adds a line in one language or the other. In CUDA the names lose their `%`.
macro_rules! either {
    ($text:expr, $ptx:literal, $cuda:literal) => {{
        let line = match $text.language {
            Language::Ptx => format!($ptx),
            Language::Cuda => format!($cuda).replace('%', "").replace(" mod ", " % "),
        };
        $text.text.extend([&line[..], "\n"]);
    }};
}

/// Defines a step `dest = a OP b`.
macro_rules! operations {
    ($($name:ident $ptx:literal $cuda:literal),*) => {$(
        pub fn $name(&mut self, dest: &str, a: &str, b: impl Display) {
            let (opcode, operator) = ($ptx, $cuda);
            either!(self, "{opcode} {dest}, {a}, {b};", "{dest} = {a} {operator} {b};");
        }
    )*};
}

impl Text {
    pub fn new(language: Language, target: u32, threads: u32) -> Self {
        let mut text = Self { language, text: String::new(), labels: 0, threads, in_kernel: false };
        either!(text, ".version 7.8\n.target sm_{target}\n.address_size 64", "// sm_{target}");
        either!(
            text,
            ".shared .u32 boxes[{threads}];",
            "__shared__ volatile unsigned boxes[{threads}];"
        );
        either!(text, ".shared .u32 lock;", "__shared__ unsigned lock;");
        text
    }

    pub fn finish(self) -> String {
        self.text
    }

    pub fn open_function(&mut self, index: usize) {
        let inlining = ["__noinline__", "__forceinline__"][index % 2];
        either!(
            self,
            ".func (.reg .b32 %result) f{index}(.reg .b32 %value, .reg .b32 %mask, .reg .b64 %data) {{",
            "__device__ {inlining} unsigned f{index}(unsigned value, unsigned mask, unsigned *data) {{"
        );
        self.declare();
        self.add("%v", "%value", 0);
        self.add("%m1", "%mask", 0);
    }

    pub fn close_function(&mut self) {
        either!(self, "mov.u32 %result, %v; ret; }}", "return v; }}");
    }

    pub fn open_kernel(&mut self) {
        self.in_kernel = true;
        either!(
            self,
            ".entry generated(.param .u64 buffer) {{ .reg .b64 %data; ld.param.u64 %data, [buffer];",
            "extern \"C\" __global__ void generated(unsigned *data) {{"
        );
        self.declare();
        self.multiply_add("%v", "%block", 1024, "%thread");
        self.multiply_add("%v", "%v", 2_654_435_761_u32, 12345);
        either!(self, "mov.u32 %m0, -1; st.shared.u32 [lock], 0;", "m0 = ~0u; lock = 0;");
        self.post("%thread", "%v");
        self.barrier(true);
    }

    pub fn close_kernel(&mut self) {
        self.output();
        either!(self, "ret; }}", "}}");
    }

    fn declare(&mut self) {
        let levels = (0..=MAX_DEPTH)
            .flat_map(|depth| ["m", "k", "q", "g"].map(|it| format!("%{it}{depth}")));
        let names = ["%v", "%t", "%u", "%x"].map(String::from).into_iter().chain(levels);
        for name in names {
            either!(self, ".reg .b32 {name}; mov.u32 {name}, 0;", "unsigned {name} = 0;");
        }
        either!(
            self,
            ".reg .b32 %thread, %block, %earlier, %w; .reg .pred %p; .reg .b64 %a;
            mov.u32 %thread, %tid.x; mov.u32 %block, %ctaid.x; mov.u32 %earlier, %lanemask_lt;",
            "unsigned thread = threadIdx.x, block = blockIdx.x, earlier = (1u << (thread & 31)) - 1;"
        );
    }

    fn output(&mut self) {
        let threads = self.threads;
        either!(
            self,
            "mad.lo.u32 %w, %block, {threads}, %thread; add.u32 %w, %w, {OUTPUTS};
            mad.wide.u32 %a, %w, 4, %data; st.u32 [%a], %v;",
            "data[{OUTPUTS} + block * {threads} + thread] = v;"
        );
    }

    operations!(add "add.u32" "+", and "and.b32" "&", xor "xor.b32" "^");
    operations!(shift_right "shr.u32" ">>", remainder "rem.u32" "mod");

    pub fn multiply_add(&mut self, dest: &str, a: &str, b: u32, c: impl Display) {
        either!(self, "mad.lo.u32 {dest}, {a}, {b}, {c};", "{dest} = {a} * {b}u + {c};");
    }

    pub fn highest_bit(&mut self, dest: &str, a: &str) {
        either!(self, "bfind.u32 {dest}, {a};", "{dest} = 31 - __clz({a});");
    }

    /// The text that stands for a condition.
    fn test(&mut self, (a, test, b): (&str, Test, impl Display)) -> String {
        let (compare, operator) = [("eq", "=="), ("ne", "!=")][test as usize];
        if self.language == Language::Cuda {
            return format!("{a} {operator} {b}");
        }
        self.text += &format!("setp.{compare}.u32 %p, {a}, {b}; ");
        "%p".to_owned()
    }

    pub fn select(
        &mut self,
        dest: &str,
        a: impl Display,
        b: impl Display,
        condition: (&str, Test, impl Display),
    ) {
        let p = self.test(condition);
        either!(self, "selp.b32 {dest}, {a}, {b}, {p};", "{dest} = {p} ? {a} : {b};");
    }

    pub fn label(&mut self) -> usize {
        self.labels += 1;
        self.labels
    }

    pub fn place(&mut self, label: usize) {
        either!(self, "L{label}:", "L{label}:;");
    }

    pub fn jump(&mut self, label: usize) {
        either!(self, "bra L{label};", "goto L{label};");
    }

    pub fn jump_if(&mut self, condition: (&str, Test, impl Display), label: usize) {
        let p = self.test(condition);
        either!(self, "@{p} bra L{label};", "if ({p}) goto L{label};");
    }

    pub fn return_if(&mut self, flag: &str) {
        let p = self.test((flag, Test::Unequal, 0));
        either!(self, "mov.u32 %result, %v; @{p} ret;", "if ({p}) return v;");
    }

    /// The thread writes its output on the way, or in every other place before it knows.
    pub fn exit_if(&mut self, flag: &str) {
        let stay = self.label();
        let (ptx, cuda) = if self.in_kernel {
            ("ret", "return")
        } else {
            ("exit", "asm volatile(\"exit;\" ::: \"memory\")")
        };
        if stay.is_multiple_of(2) {
            self.jump_if((flag, Test::Equal, 0), stay);
        }
        self.output();
        let p = self.test((flag, Test::Unequal, 0));
        either!(self, "@{p} {ptx};", "if ({p}) {cuda};");
        self.place(stay);
    }

    pub fn call(&mut self, index: usize, mask: &str) {
        either!(
            self,
            "call (%v), f{index}, (%v, {mask}, %data);",
            "v = f{index}(v, {mask}, data);"
        );
    }

    pub fn ballot(&mut self, dest: &str, mask: &str, condition: (&str, Test, impl Display)) {
        let p = self.test(condition);
        either!(
            self,
            "vote.sync.ballot.b32 {dest}, {p}, {mask};",
            "{dest} = __ballot_sync({mask}, {p});"
        );
    }

    pub fn any(&mut self, dest: &str, mask: &str, condition: (&str, Test, u32)) {
        let p = self.test(condition);
        either!(
            self,
            "vote.sync.any.pred %p, {p}, {mask}; selp.b32 {dest}, 1, 0, %p;",
            "{dest} = __any_sync({mask}, {p});"
        );
    }

    pub fn matching(&mut self, dest: &str, mask: &str, a: &str) {
        either!(
            self,
            "match.any.sync.b32 {dest}, {a}, {mask};",
            "{dest} = __match_any_sync({mask}, {a});"
        );
    }

    pub fn shuffle(&mut self, dest: &str, mask: &str, a: &str, lane: &str) {
        either!(
            self,
            "shfl.sync.idx.b32 {dest}, {a}, {lane}, 31, {mask};",
            "{dest} = __shfl_sync({mask}, {a}, {lane});"
        );
    }

    pub fn sync_warp(&mut self, mask: &str) {
        either!(self, "bar.warp.sync {mask};", "__syncwarp({mask});");
    }

    pub fn barrier(&mut self, is_aligned: bool) {
        if is_aligned {
            either!(self, "bar.sync 0;", "__syncthreads();");
        } else {
            either!(self, "barrier.sync 0;", "__barrier_sync(0);");
        }
    }

    pub fn count(&mut self, dest: &str, condition: (&str, Test, u32)) {
        let p = self.test(condition);
        either!(self, "bar.red.popc.u32 {dest}, 0, {p};", "{dest} = __syncthreads_count({p});");
    }

    /// Writes a thread's word of shared memory.
    pub fn post(&mut self, thread: &str, a: impl Display) {
        either!(
            self,
            "mov.u64 %a, boxes; mad.wide.u32 %a, {thread}, 4, %a; st.volatile.shared.u32 [%a], {a};",
            "boxes[{thread}] = {a};"
        );
    }

    pub fn collect(&mut self, dest: &str, thread: &str) {
        either!(
            self,
            "mov.u64 %a, boxes; mad.wide.u32 %a, {thread}, 4, %a; ld.volatile.shared.u32 {dest}, [%a];",
            "{dest} = boxes[{thread}];"
        );
    }

    pub fn load_word(&mut self, dest: &str, word: usize) {
        either!(self, "ld.u32 {dest}, [%data+4*{word}];", "{dest} = data[{word}];");
    }

    /// Not atomically.
    pub fn add_to_word(&mut self, word: &str, a: &str) {
        either!(
            self,
            "mad.wide.u32 %a, {word}, 4, %data; ld.volatile.u32 %w, [%a];
            add.u32 %w, %w, {a}; st.volatile.u32 [%a], %w;",
            "((volatile unsigned *)data)[{word}] = ((volatile unsigned *)data)[{word}] + {a};"
        );
    }

    /// The lock is a word of the buffer, or else that of the block. `dest` is 0 if it was free.
    pub fn try_lock(&mut self, dest: &str, word: Option<usize>) {
        let (space, ptx, cuda) = lock(word);
        either!(
            self,
            "atom{space}.cas.b32 {dest}, [{ptx}], 0, 1; membar.gl;",
            "{dest} = atomicCAS({cuda}, 0, 1); __threadfence();"
        );
    }

    pub fn unlock(&mut self, word: Option<usize>) {
        let (space, ptx, cuda) = lock(word);
        either!(
            self,
            "membar.gl; atom{space}.exch.b32 %w, [{ptx}], 0;",
            "__threadfence(); atomicExch({cuda}, 0);"
        );
    }
}

/// The space of a lock, and its address in PTX and in CUDA.
fn lock(word: Option<usize>) -> (&'static str, String, String) {
    match word {
        Some(word) => ("", format!("%data+{}", 4 * word), format!("data + {word}")),
        None => (".shared", "lock".to_owned(), "&lock".to_owned()),
    }
}

pub(super) const MAX_DEPTH: usize = 4;

pub(super) const OUTPUTS: usize = 8;
