use serde_json::json;

use super::*;

fn rules(files: &[(&str, &str)]) -> Result<Rules, BadTemplate> {
    let label = json!({"prefix": "[QC] ", "suffix": " Reply STOP.", "channels": ["sms"]});
    let rules =
        Rules::new(serde_json::from_value(json!({"": {}, "ad": {"label": label}})).unwrap())
            .unwrap();
    let templates =
        Templates::new(files.iter().map(|(path, text)| ((*path).to_owned(), (*text).to_owned())))?;
    Ok(rules.with_templates(templates).unwrap())
}

fn write(
    files: &[(&str, &str)],
    channel: Channel,
    locale: &str,
    vars: serde_json::Value,
) -> Result<Content, Rejection> {
    let vars = serde_json::from_value(vars).unwrap();
    let plan = Plan { wording: Wording::Named("t".into()), vars, ..Plan::default() };
    let person = Person { locale: Some(locale.into()), ..Person::default() };
    Writer::new(&plan, &rules(files).unwrap())?.unwrap().write(channel, &person, &[])
}

#[test]
fn the_nearest_locale_wins_and_then_the_nearest_channel() {
    let files = [
        "t/body.txt",
        "t/push.body.txt",
        "t/fcm.body.txt",
        "t/pt/body.txt",
        "t/pt-BR/sms.body.txt",
    ]
    .map(|it| (it, it));
    let cases = [
        (Channel::Email, "en", "t/body.txt"),
        (Channel::Apns, "ptx", "t/push.body.txt"),
        (Channel::Fcm, "", "t/fcm.body.txt"),
        (Channel::Fcm, "pt_br", "t/pt/body.txt"),
        (Channel::Sms, "pt_br", "t/pt-BR/sms.body.txt"),
        (Channel::Sms, "pt-PT", "t/pt/body.txt"),
    ];
    for (channel, locale, expected) in cases {
        assert_eq!(write(&files, channel, locale, json!({})).unwrap().body.unwrap(), expected);
    }
}

#[test]
fn variables_stay_text_in_html_and_are_not_templates_themselves() {
    let files = [
        ("page.html", "<p>{% block text %}{% endblock %}</p>"),
        ("t/body.html", "{% extends 'page.html' %}{% block text %}{{ name }}{% endblock %}"),
        ("t/body.txt", "Hi {{ name }}\r\n"),
    ];
    let content = write(&files, Channel::Email, "", json!({"name": "<b>{{ 7*7 }}"})).unwrap();
    assert_eq!(content.html.unwrap(), "<p>&lt;b&gt;{{ 7*7 }}</p>");
    assert_eq!(content.body.unwrap(), "Hi <b>{{ 7*7 }}");
}

#[test]
fn a_missing_or_null_variable_is_named() {
    let files = [
        ("part.txt", "{{ order.total }}"),
        ("t/body.txt", "{% if vip %}!{% endif %}{{ name|upper }}{% include 'part.txt' %}"),
    ];
    let cases = [
        (json!({}), "vars.name"),
        (json!({"name": null}), "vars.name"),
        (json!({"name": "a", "order": {"total": null}}), "vars.order.total"),
    ];
    for (vars, field) in cases {
        let rejection = write(&files, Channel::Sms, "", vars).unwrap_err();
        assert_eq!((rejection.reason, &*rejection.field), (Reason::MissingVariable, field));
    }
}

#[test]
fn a_push_is_cut_between_characters_and_a_mail_is_not() {
    let body = |channel| {
        write(&[("t/body.txt", "{{ text }}")], channel, "", json!({"text": "한".repeat(1000)}))
            .unwrap()
            .body
            .unwrap()
    };
    assert_eq!(body(Channel::Apns), "한".repeat(681) + "…");
    assert_eq!(body(Channel::Email).chars().count(), 1000);
}

#[test]
fn a_template_that_runs_away_is_stopped() {
    let cases = [
        (
            "{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}",
            Reason::TemplateError,
        ),
        ("{% for a in range(999) %}{{ text }}{% endfor %}", Reason::PayloadTooLarge),
    ];
    for (text, reason) in cases {
        let vars = json!({"text": "x".repeat(1000)});
        assert_eq!(
            write(&[("t/body.txt", text)], Channel::Email, "", vars).unwrap_err().reason,
            reason
        );
    }
}

#[test]
fn a_bad_folder_is_refused_by_file_and_line() {
    let cases = [
        (("t/body.txt", "a\n{{ b"), "t/body.txt: line 2"),
        (("t/subject.txt", ""), "t/subject.txt: expected"),
        (("t/fax.body.txt", ""), "t/fax.body.txt: expected"),
        (("t/vi/body.txt", ""), "for everyone else"),
    ];
    for (file, expected) in cases {
        let error = rules(&[file]).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn a_label_goes_on_its_channels_alone() {
    let (rules, mut plan) = (rules(&[]).unwrap(), Plan::default());
    plan.message.subject.category = "ad".into();
    plan.message.content =
        serde_json::from_value(json!({"title": "Sale", "body": "Half {{price}}."})).unwrap();
    let write = |channel| {
        Writer::new(&plan, &rules)
            .unwrap()
            .unwrap()
            .write(channel, &Person::default(), &[])
            .unwrap()
    };
    assert_eq!(write(Channel::Sms).body.unwrap(), "[QC] Half {{price}}. Reply STOP.");
    assert_eq!(write(Channel::Fcm), plan.message.content);
}
