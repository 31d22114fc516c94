//! Policies, against a document whose PCR0, PCR1 and PCR8 repeat the bytes a0, a1 and a8.

use vsockv_attestation::{InputError, Policy, Verifier, VerifyError};

use crate::forge::{Forge, image, pcr, pcrs};

/// In `text`, `<a0>` stands for 48 such bytes.
fn from_file(text: &str) -> Result<Policy, InputError> {
    let text = (0..=255).fold(text.to_owned(), |text, byte| {
        text.replace(&format!("<{byte:02x}>"), &pcr(byte))
    });
    let mut policy = Policy::default();
    policy.allow_images_in(text.as_bytes()).map(|()| policy)
}

#[test]
fn every_form_of_file_allows_its_image_and_no_other() {
    let (ours, other) = (
        Forge::new(),
        Forge::new().with("pcrs", pcrs(&[(0, 0xc0), (1, 0xa1)])),
    );
    for text in [
        "# old\r\n<b0>\r\n\r\n0x<a0> # new",
        "```json\n// pasted\n{\"PCR0\": \"<a0>\"}\n```",
        r#"Enclave Image successfully created.
           {"Measurements": {"HashAlgorithm": "Sha384 { ... }", "PCR0": "<a0>", "PCR1": "<a1>"}}"#,
        r#"{"EifVersion": 4, "Measurements": {"PCR0": "<a0>"}, "Metadata": {"PCR0": "<c0>"}}"#,
        r#"[{"Measurements": {"PCR0": "<b0>"}}, {"State": "RUNNING", "Measurements": {"PCR0": "<a0>"}}]"#,
        r#"{"PCR0": "<b0>"} {"pcr0": ["<d0>", "<a0>"]}"#,
    ] {
        let policy = from_file(text).unwrap();
        assert!(ours.verify(policy.clone()).is_ok(), "{text}");
        assert!(
            matches!(other.verify(policy), Err(VerifyError::Pcr { index: 0, .. })),
            "{text}"
        );
    }
}

#[test]
fn a_doubtful_file_is_refused() {
    for (text, message) in [
        ("", "names no image"),
        ("[]", "names no image"),
        (r#"[{"PCR0": "<a0>"}, {}]"#, "names no PCR"),
        (r#"{"PCR0": "<a0>", "PCR0": "<b0>"}"#, "twice"),
        (r#"{"PCR0": []}"#, "no string"),
        (r#"{"PCRO": "<a0>"}"#, "PCR index"),
        (r#"{"PCR32": "<a0>"}"#, "PCR index"),
        (
            r#"{"PCR8": "<a8>", "Measurements": {"PCR0": "<a0>"}}"#,
            "beside",
        ),
        ("<a0>\n<a0>0", "line 2"),
        (&"[".repeat(10_000), "recursion"),
    ] {
        let found = from_file(text).unwrap_err().to_string();
        assert!(found.contains(message), "{found}");
    }
}

#[test]
fn images_are_not_mixed() {
    let policy =
        from_file(r#"[{"PCR0": "<a0>", "PCR1": "<b1>"}, {"PCR0": "<b0>", "PCR1": "<a1>"}]"#);
    let refusal = VerifyError::Pcr {
        index: 1,
        expected: vec![pcr(0xb1)],
        found: Some(pcr(0xa1)),
    };
    assert_eq!(Forge::new().verify(policy.unwrap()).unwrap_err(), refusal);
}

#[test]
fn a_required_pcr_narrows_every_image() {
    let (forge, mut policy) = (Forge::new(), image(&pcr(0xa0)));
    policy.require_pcr(8, &pcr(0xb8)).unwrap();
    assert!(matches!(
        forge.verify(policy.clone()),
        Err(VerifyError::Pcr { index: 8, .. })
    ));
    policy.require_pcr(8, &pcr(0xa8).to_uppercase()).unwrap();
    assert!(forge.verify(policy.clone()).is_ok());
    policy.require_pcr(20, &pcr(0)).unwrap();
    assert!(matches!(
        forge.verify(policy),
        Err(VerifyError::Pcr {
            index: 20,
            found: None,
            ..
        })
    ));
}

#[test]
fn an_empty_policy_and_debug_mode_must_each_be_asked_for() {
    let mut policy = Policy::default();
    assert_eq!(
        Verifier::new(policy.clone()).unwrap_err(),
        InputError::EmptyPolicy
    );
    policy.allow_empty = true;
    let debug = Forge::new().with("pcrs", pcrs(&[(0, 0), (4, 4)]));
    assert_eq!(
        debug.verify(policy.clone()).unwrap_err(),
        VerifyError::Debug
    );
    policy.allow_debug = true;
    assert!(debug.verify(policy.clone()).unwrap().debug);
    policy.allow_image(&pcr(0xa0)).unwrap();
    assert!(matches!(debug.verify(policy), Err(VerifyError::Pcr { .. })));
}
