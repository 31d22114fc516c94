//! An application that runs the server in its own process, and serves it beside its own work.
//!
//! Each argument is a line of redis.conf. Without any it listens on 127.0.0.1:6379.
//!
//! ```sh
//! cargo run -p vsockv-server --example embedded -- 'listen unix:/tmp/app.sock'
//! redis-cli -s /tmp/app.sock rpush questions 'is anyone there?'
//! redis-cli -s /tmp/app.sock blpop answers 5
//! ```

use std::error::Error;

use tokio::signal::unix::{SignalKind, signal};
use vsockv_server::{Local, LocalError, Reply, Server, Settings};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let mut settings = Settings::default();
    for line in std::env::args().skip(1) {
        settings.load(line.as_bytes())?;
    }
    // Signals are the application's, as are the allocator, the log and the panic hook.
    let mut terminate = signal(SignalKind::terminate())?;

    let server = Server::bind(settings)?;
    for address in server.addresses() {
        println!("listening on {address}");
    }
    let work = tokio::spawn(answer_questions(server.local()));
    let stop = async {
        terminate.recv().await;
    };
    server.run(stop).await?;

    match work.await? {
        Ok(()) | Err(LocalError::Stopped) => Ok(()),
        Err(error) => Err(error.into()),
    }
}

/// The application's own work: it answers each question in capitals.
async fn answer_questions(mut local: Local) -> Result<(), LocalError> {
    loop {
        if let Reply::Array(popped) = local.call(&["BLPOP", "questions", "0"]).await?
            && let [_key, Reply::Bytes(question)] = popped.as_slice()
        {
            let answer = question.to_ascii_uppercase();
            local.call(&[b"RPUSH", &b"answers"[..], &answer]).await?;
        }
    }
}
