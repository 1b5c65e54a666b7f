//! HELP is held to the grammar and the registries, which it does not share with the manual.

use arrow::array::AsArray;
use libtest_mimic::Trial;
use tidegraph::Database;
use tidegraph::help::{Block, blocks, function_names, has_page};
use tidegraph::{Monitor, Output};

use super::{choices, database, error};
use crate::sandbox::{Sandbox, files_in, repository};

fn help(database: &Database, topic: &str) -> String {
    let mut outputs = database.run(&format!("HELP {topic}"), &Monitor::default());
    match outputs.next().unwrap() {
        Ok(Output::Rows(mut rows)) => {
            let batch = rows.next().unwrap().unwrap();
            batch["text"].as_string::<i32>().value(0).to_owned()
        }
        Ok(Output::Done(what)) => panic!("HELP {topic} gave no rows: {what}"),
        Err(error) => panic!("HELP {topic}: {error}"),
    }
}

/// The blocks of `markdown` that the manual's tests run, in lower case.
fn examples(markdown: &str) -> String {
    let examples = blocks(markdown)
        .into_iter()
        .filter_map(|block| match block {
            Block::Code {
                language: "sql",
                text,
            } => Some(format!("\n{text}")),
            _ => None,
        });
    String::from_iter(examples).to_lowercase()
}

fn every_statement_has_an_example() {
    let sandbox = Sandbox::new();
    let database = database(&sandbox);
    let overview = examples(&help(&database, ""));
    let mut statements = choices(&database, "qqqqqqqqqqqq");
    // These open a query, as SELECT does.
    statements.retain(|word| !["WITH", "VALUES", "FROM"].contains(&word.as_str()));
    for (first, skipped) in [("SHOW", ""), ("DROP", "VIEW"), ("CREATE", "")] {
        let message = error(&database, &format!("{first} 1")).unwrap();
        let expected = message
            .strip_prefix("expected ")
            .unwrap()
            .replace(" or ", ", ");
        let seconds = expected
            .split(", ")
            .filter(|word| !word.starts_with("found") && *word != skipped);
        statements.extend(seconds.map(|second| format!("{first} {second}")));
    }
    assert!(statements.len() > 20, "{statements:?}");
    for statement in statements {
        let start = format!("\n{}", statement.to_lowercase());
        assert!(
            examples(&help(&database, &statement)).contains(&start),
            "{statement}"
        );
        assert!(overview.contains(&start), "{statement}");
    }
    assert!(!overview.contains('['), "a form has no example:{overview}");
}

fn every_function_model_and_sampler_has_an_example() {
    let sandbox = Sandbox::new();
    let database = database(&sandbox);
    let overview = help(&database, "");
    for function in function_names() {
        let text = help(&database, &format!("{function}()"));
        assert!(text.contains(&format!("{function}(")), "{function}: {text}");
        // Its dumps are too large to come with the manual's tests.
        let is_runnable = function != "reddit";
        let code = if is_runnable { examples(&text) } else { text };
        assert!(
            code.contains(&format!("{function}(")),
            "{function} has no example"
        );
        assert!(overview.contains(&format!("`{function}`")), "{function}");
    }
    let kinds = choices(&database, "TRAIN MODEL m USING qqqqqqqqqqqq ON forum");
    let samplers = choices(&database, "SAMPLE NEGATIVE qqqqqqqqqqqq FROM forum");
    for name in kinds.iter().chain(&samplers) {
        let text = help(&database, name);
        let is_ablation = name.contains('-');
        let code = if is_ablation { text } else { examples(&text) };
        assert!(code.contains(name), "{name} has no example");
    }
}

fn a_topic_finds_its_own_part_of_the_manual() {
    let sandbox = Sandbox::new();
    let database = database(&sandbox);
    for (topic, present, absent) in [
        ("train", "`patience`", "`min_edges`"),
        ("Cross Validate", "`min_edges`", "`escape_formulas`"),
        ("copy to", "`chart`", "`time_unit`"),
        ("'time_zone'", "Europe/Paris", "`time_unit`"),
        ("lead", "forecast", "`patience`"),
        ("lead()", "DataFusion", "forecast"),
        ("date_trunc", "precision", "Tidegraph"),
        ("floor_auc", "shortcut", "`patience`"),
        ("dins", "`enhancement`", "`patience`"),
        ("group by", "DataFusion", "Tab offers"),
        ("delete", "never held", "`patience`"),
        ("reachable", "`reachable('g', node", "`nodes('g'"),
        ("chat_graph", "`max_edges`", "`signal`"),
        ("embed", "`encoder`", "`max_edges`"),
        ("predict", "highest", "`decoders`"),
        ("tdgnn", "`decoders`", "`undersample`"),
        ("recommend", "likeliest receivers", "Tab offers"),
        ("score", "score(model, src, dst, ts)", "`patience`"),
        ("score", "score(model, node, ts)", "`patience`"),
        ("the repl", ".maxrows", "--threads"),
    ] {
        let text = help(&database, topic);
        assert!(
            text.contains(present) && !text.contains(absent),
            "{topic}: {text}"
        );
    }
}

fn a_misspelt_topic_gets_a_suggestion() {
    let sandbox = Sandbox::new();
    let database = database(&sandbox);
    for (topic, advice) in [
        ("trian", "did you mean train?"),
        ("cross valdiate", "did you mean cross validate?"),
        ("neighbours()", "did you mean neighbors?"),
        ("learningrate", "did you mean learning_rate?"),
        ("qqqqqqqqqqqq", "HELP alone lists the topics"),
        ("epochs()", "HELP epochs"),
    ] {
        let message = error(&database, &format!("HELP {topic}")).unwrap();
        assert!(message.contains(advice), "{topic}: {message}");
    }
}

fn every_topic_that_is_offered_has_a_text() {
    let sandbox = Sandbox::new();
    let database = database(&sandbox);
    let mut unread = vec!["HELP ".to_owned()];
    let mut count = 0;
    while let Some(start) = unread.pop() {
        let words = tidegraph::cli::complete(&database, &start, start.len()).candidates;
        if words.is_empty() {
            assert_eq!(error(&database, &start), None, "{start}");
            count += 1;
        }
        unread.extend(words.iter().map(|word| format!("{start}{word} ")));
    }
    assert!(count > 100, "{count}");
}

fn the_statements_link_to_sections_that_help_has() {
    let page = std::fs::read_to_string(repository().join("docs/statements.md")).unwrap();
    for link in page
        .split("](")
        .skip(1)
        .map(|rest| rest.split(')').next().unwrap())
    {
        let (name, anchor) = link.split_once(".md#").unwrap();
        let text = std::fs::read_to_string(repository().join(format!("docs/{name}.md"))).unwrap();
        let mut headings = text.lines().filter_map(|line| line.strip_prefix('#'));
        let spelt = |heading: &str| {
            let heading = heading
                .trim_start_matches(['#', ' '])
                .replace([',', '`', '(', ')'], "");
            heading.to_lowercase().replace(' ', "-")
        };
        assert!(
            has_page(name) && headings.any(|heading| spelt(heading) == anchor),
            "{link}"
        );
    }
    for path in files_in("docs", "md") {
        let name = path.file_stem().unwrap().to_str().unwrap();
        let is_about_sql = !["performance", "python", "results", "rust"].contains(&name);
        let has_options = std::fs::read_to_string(&path)
            .unwrap()
            .contains("| Option |");
        assert!(
            has_page(name) || !(is_about_sql && has_options),
            "HELP lacks {name}"
        );
    }
}

fn help_is_prose_in_a_table_and_a_row_elsewhere() {
    let sandbox = Sandbox::new();
    let page = sandbox.print("table", "HELP TRAIN");
    assert!(page.starts_with("TRAIN MODEL\n"), "{page}");
    assert!(
        !page.contains(['`', '\u{1b}']) && !page.contains("\\n"),
        "{page}"
    );
    let rows = sandbox.json("HELP Train");
    assert_eq!((rows.len(), &rows[0]["topic"]), (1, &"train".into()));
    assert!(rows[0]["text"].as_str().unwrap().contains("```sql"));
}

pub fn trials() -> Vec<Trial> {
    crate::trials![
        every_statement_has_an_example,
        every_function_model_and_sampler_has_an_example,
        a_topic_finds_its_own_part_of_the_manual,
        a_misspelt_topic_gets_a_suggestion,
        every_topic_that_is_offered_has_a_text,
        the_statements_link_to_sections_that_help_has,
        help_is_prose_in_a_table_and_a_row_elsewhere,
    ]
}
