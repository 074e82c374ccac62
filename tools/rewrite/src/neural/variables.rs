//! The source's names for registers. PTX keeps none, but line information leads to the statement
//! that sets a register, and that names its variable.

use warpsim_isa::{Function, Instruction, Module, Op, RegId, SourceLine};

/// Gives the text of a line of the source, if it is at hand.
pub type SourceText<'a> = dyn Fn(SourceLine<'_>) -> Option<String> + 'a;

/// The variable that `register` holds, as an identifier.
pub fn variable(
    module: &Module,
    function: &Function,
    register: RegId,
    text: &SourceText<'_>,
) -> Option<String> {
    let is_copy = |it: &Instruction| matches!(it.op, Op::Mov { .. } | Op::Store(_));
    let of_writer = |(index, writer): (usize, &Instruction)| {
        module.source_lines(writer.line).find_map(|line| {
            // What the same statement goes on to compute with is only a part of its result.
            let is_part = function.body[index + 1..].iter().any(|later| {
                !is_copy(later)
                    && later.reads().any(|it| it == register)
                    && module.source_lines(later.line).any(|it| it == line)
            });
            if is_part { None } else { assigned(&text(line)?) }
        })
    };
    let body = function.body.iter().enumerate();
    body.filter(|(_, it)| it.writes().any(|it| it == register)).find_map(of_writer)
}

/// What a line assigns to, if it has one assignment: `p_x` for `float p.x = 1;` or `p[i]->x += 1;`.
fn assigned(line: &str) -> Option<String> {
    let mut code = line.split("//").next()?.to_owned();
    for comparison in ["==", "!=", "<=", ">="] {
        code = code.replace(comparison, " ");
    }
    let [target, _] = code.split('=').collect::<Vec<_>>()[..] else { return None };
    let mut depth = 0;
    let outside_indices = target.chars().filter(|&it| {
        depth += i32::from(it == '[') - i32::from(it == ']');
        depth == 0 && it != ']'
    });
    let target = outside_indices.collect::<String>().replace("->", ".");
    let is_word = |it: char| it.is_ascii_alphanumeric() || it == '_';
    let target = target.trim_end_matches(|it| !is_word(it));
    let name = target.rsplit(|it| !is_word(it) && it != '.').next()?;
    (!name.is_empty()).then(|| name.replace('.', "_"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_with_one_assignment_names_its_target() {
        for (line, name) in [
            ("  const float speed = in[i]; // m = 1", Some("speed")),
            ("if (a <= b) p[i + j[0]]->x += a == b;\r", Some("p_x")),
            ("*out *= 2;", Some("out")),
            ("float a = 1, b = 2;", None),
            ("return a != b;", None),
            ("  = 3;", None),
        ] {
            assert_eq!(assigned(line).as_deref(), name, "{line}");
        }
    }

    #[test]
    fn only_the_result_of_a_statement_has_its_name() {
        let module = warpsim_isa::parse(
            ".version 7.0 .target sm_52 .file 1 \"a.cu\"
            .entry k() { .reg .f32 a, b, c;
            .loc 1 1 1
            mul.f32 b, a, a;
            add.f32 c, b, a;
            }",
        )
        .unwrap();
        let (function, text) =
            (&module.functions[0], |_: SourceLine<'_>| Some("y = x * x + x;".into()));
        let names = function.body[..2].iter().flat_map(|it| it.writes());
        let names: Vec<_> = names.map(|it| variable(&module, function, it, &text)).collect();
        assert_eq!(names, [None, Some("y".to_owned())]);
    }
}
