//! Nothing in a paid message's row states its payment, except the columns that are for that.

use serde_json::json;
use tidegraph_io::Input;

use super::logs::messages;
use super::{create, extend, graph};
use crate::sandbox::{Sandbox, assert_refused, edges, lines};

#[test]
fn cheermotes_leave_the_text() {
    let cases = [
        ("Cheer100 nice run", 100, "nice run"),
        ("nice cHEER100 run", 100, "nice run"),
        ("nice  run 4Head50 PJSalt25 uni25", 100, "nice  run"),
        ("bobrossCheer1000 happy trees", 1000, "happy trees"),
        ("b00Cheer1 RIPCheer1 cheerwhal1", 3, ""),
        ("well done (cheer100), all", 100, "well done all"),
        (
            "草 Kappa5 Kappa top10 mp3 cheer 100",
            5,
            "草 Kappa top10 mp3 cheer 100",
        ),
        ("top100 Cheer100 @party5", 100, "top100 @party5"),
        ("Sponsor40 top10 SPONSOR40 Cheer20", 100, "top10"),
        ("Alpha60 mp3 Beta40", 100, "mp3"),
        ("no words for it, top10", 100, "no words for it, top10"),
    ];
    let sandbox = Sandbox::new();
    for (written, bits, text) in cases {
        let item = json!({
            "author": {"id": 17}, "bits": bits, "message": written, "message_type": "text_message",
            "timestamp": 1_000_000,
        });
        for log in [
            item.to_string(),
            format!(
                "author.id,bits,message,message_type,timestamp\n17,{bits},\"{written}\",text_message,1000000\n"
            ),
            format!("ts,user,message,Bits\n1,17,\"{written}\",{bits}\n"),
            format!("ts,author,text,amount,currency\n1,17,\"{written}\",{bits},bits\n"),
        ] {
            let expected = format!("1|17|{text}|true|{bits}.0|bits|NULL|NULL");
            assert_eq!(messages(&sandbox, "a.txt", &log), [expected], "{log}");
        }
    }
    let flagged = messages(
        &sandbox,
        "a.csv",
        "ts,author,text,paid\n1,a,hi Cheer5 top10,true\n",
    );
    assert_eq!(flagged, ["1|a|hi top10|true|NULL|NULL|NULL|NULL"]);
}

#[test]
fn other_payments_and_unpaid_messages_keep_their_words() {
    let log = "ts,author,text,amount\n1,a,party2024 cheer5,$5\n2,b,type cheer100,\n3,c,top5,5\n";
    let expected = [
        "1|a|party2024 cheer5|true|5.0|USD|NULL|NULL",
        "2|b|type cheer100|false|NULL|NULL|NULL|NULL",
        "3|c|top5|true|5.0|NULL|NULL|NULL",
    ];
    assert_eq!(messages(&Sandbox::new(), "a.csv", log), expected);
}

#[test]
fn bits_that_cannot_be_read_are_an_error() {
    let sandbox = Sandbox::new();
    let log = "author.id,bits,message,message_type,timestamp
a,NaN,hello,text_message,1000000
b,1 500,Cheer1500,text_message,2000000
";
    let rows = graph(
        &sandbox,
        Input::Files(sandbox.write("a.csv", log)),
        &[],
        None,
    );
    assert_refused(rows, &["line 3", "'1 500' as its bits"]);
}

#[test]
fn the_sites_own_notices_are_no_messages() {
    let log = "author.id,message,message_type,timestamp
a,,gift_paid_upgrade,1000000
b,b converted from a Prime sub,prime_paid_upgrade,2000000
c,Welcome c!,legacy_paid_message,3000000
d,Donated $5,donation_announcement,4000000
e,e gifted a sub,subscription_gift,5000000
f,two years now,resubscription,6000000
";
    let expected = ["6|f|two years now|false|NULL|NULL|NULL|NULL"];
    assert_eq!(messages(&Sandbox::new(), "a.csv", log), expected);
}

#[test]
fn a_payment_without_words_is_a_label_and_no_sample() {
    let sandbox = Sandbox::new();
    let log = "ts,author,text,bits\n1,a,Cheer5,5\n2,b,,7\n3,c,\" \",9\n4,d,!,\n";
    let input = Input::Files(sandbox.write("a.csv", log));
    let rows = graph(&sandbox, input, &[("min_length", "0")], None).unwrap();
    let expected = [
        "a|filtered|5.0",
        "b|filtered|7.0",
        "c|filtered|9.0",
        "d|message|NULL",
    ];
    assert_eq!(lines(&rows.project(&[0, 3, 7]).unwrap()), expected);
}

#[test]
fn embeddings_that_may_hold_a_cheermote_are_refused() {
    let sandbox = Sandbox::new();
    let of = |text| {
        let log = format!("ts;author;text;bits;embedding\n1;a;{text};5;[1, 0]\n");
        graph(
            &sandbox,
            Input::Files(sandbox.write("a.csv", log)),
            &[],
            None,
        )
    };
    assert_refused(
        of("hello cheer5"),
        &["1 paid message", "embed the text that chat() gives"],
    );
    assert_eq!(of("hello").unwrap().num_rows(), 1);
}

#[test]
fn a_graph_that_holds_cheermotes_is_continued() {
    let sandbox = Sandbox::new();
    let log = |currency: &str, more: &str| {
        let rows = format!(
            "1,a,Cheer5 hello,5,{currency},\n1,a,hello,,,\n2,b,Sponsor9,9,{currency},\n\
             2,b,uni1 hello uni1,2,{currency},\n"
        );
        let log = format!("ts,author,text,amount,currency,note\n{rows}{more}");
        Input::Files(sandbox.write("a.csv", log))
    };
    // A payment in another currency keeps its words.
    let stored = create(&sandbox, log("USD", ""), &[]);
    let before = lines(&edges(&stored));
    assert!(before[0].contains("|Cheer5 hello|"));
    let stored = extend(
        &sandbox,
        stored,
        log("bits", "50,c,Cheer1 goodbye,1,bits,\n"),
        &[],
    );
    let after = lines(&edges(&stored));
    assert_eq!(after[..after.len() - 1], before);
    assert!(after[before.len()].starts_with("c|c|50|message|goodbye|"));
}
