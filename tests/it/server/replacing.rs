//! Changes to the catalog that are large, or that race.

use std::sync::Barrier;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use mcpfn::prelude::*;
use mcpfn::testing::Client;
use mcpfn::{Builder, Item, Kind, Server};

use crate::support::*;

fn with_tools(names: &[&str]) -> Builder {
    Builder::new("tools", "1").dynamic().items(names.iter().copied().map(named_tool))
}

fn names(server: &Server) -> String {
    names_in(&Vec::from_iter(server.items().iter().map(|item| item.definition())))
}

fn template(uri: &str, reply: &'static str) -> Item {
    Item::resource(uri, move |_, _: Value| async move { Ok(reply) }).name(reply)
}

#[tokio::test]
async fn a_set_is_replaced_in_every_server_that_mounts_it() {
    let child = with_tools(&["kept", "v1_a", "v1_b"]).build().unwrap();
    let parent = with_tools(&["own"])
        .mount("x", child.clone())
        .mount("y", child.clone())
        .filter(|item| item.name() != "y_v2")
        .build()
        .unwrap();
    let client = Client::connect(&parent).await;
    let again = Item::tool("v1_a", async |_, ()| Ok("again"));
    child.replace(|item| item.name().starts_with("v1"), [again, named_tool("v2")]).unwrap();
    assert_eq!(names(&child), "kept v1_a v2");
    assert_eq!(names(&parent), "own x_kept x_v1_a x_v2 y_kept y_v1_a");
    assert!(client.notification("notifications/tools/list_changed").await.is_some());
    assert_eq!(client.call("y_v1_a", json!({})).await.unwrap().text(), "again");
    assert_eq!(client.notifications(), [] as [Value; 0]);
}

#[tokio::test]
async fn a_fault_anywhere_leaves_every_server_as_it_was() {
    let child =
        with_tools(&["kept", "old"]).items([template("x://{id}", "old_page")]).build().unwrap();
    let parent = with_tools(&["sub_taken"]).mount("sub", child.clone()).build().unwrap();
    let client = Client::connect(&parent).await;
    for (faulty, fault) in
        [("bad name", "bad name"), ("new", "clashes"), ("kept", "clashes"), ("taken", "clashes")]
    {
        let items = [named_tool("new"), template("x://{other}", "new_page"), named_tool(faulty)];
        assert_has(child.replace(|item| item.name().starts_with("old"), items).unwrap_err(), fault);
        assert_eq!(names(&child), "kept old old_page");
        assert_eq!(names(&parent), "sub_kept sub_old sub_taken sub_old_page");
        assert_eq!(client.read("x://1").await.unwrap().text(), "old_page");
        assert_eq!(client.call("sub_taken", json!({})).await.unwrap().text(), "sub_taken");
    }
    assert_eq!(client.notifications(), [] as [Value; 0]);
}

#[test]
fn no_reader_sees_a_part_of_a_replacement() {
    let child = with_tools(&["a1", "a2", "a3"]).build().unwrap();
    let parent = with_tools(&[]).mount("", child.clone()).build().unwrap();
    let is_over = AtomicBool::new(false);
    std::thread::scope(|scope| {
        for server in [&child, &parent] {
            scope.spawn(|| {
                while !is_over.load(SeqCst) {
                    let seen = names(server);
                    assert!(seen == "a1 a2 a3" || seen == "b1 b2 b3", "{seen}");
                }
            });
        }
        let mut sets = [["b1", "b2", "b3"], ["a1", "a2", "a3"]].into_iter().cycle().take(500);
        let replaced = sets.try_for_each(|set| child.replace(|_| true, set.map(named_tool)));
        is_over.store(true, SeqCst);
        replaced.unwrap();
    });
}

#[test]
fn a_parent_agrees_with_its_child_after_add_races_remove() {
    const ROUNDS: usize = 2000;
    let child = with_tools(&[]).build().unwrap();
    let parent = with_tools(&[]).mount("", child.clone()).build().unwrap();
    let start = Barrier::new(2);
    let is_adding = AtomicBool::new(true);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            start.wait();
            let added = (0..ROUNDS).try_for_each(|n| child.add(named_tool(&format!("t{n}"))));
            is_adding.store(false, SeqCst);
            added.unwrap();
        });
        start.wait();
        // Each tool is removed as soon as the child has it, which is when the parent may not.
        for name in (0..ROUNDS).map(|n| format!("t{n}")) {
            while is_adding.load(SeqCst) && !child.remove(Kind::Tool, &name) {
                std::thread::yield_now();
            }
            child.remove(Kind::Tool, &name);
        }
    });
    assert_eq!(names(&child), "");
    assert_eq!(names(&parent), "");
}

#[test]
fn removing_mounted_tools_costs_as_much_for_each_however_many_there_are() {
    let [few, many] = [100, 10_000].map(|count| {
        let all: Vec<_> = (0..count).map(|n| format!("t{n:05}")).collect();
        let child = with_tools(&[]).items(all.iter().map(|name| named_tool(name))).build().unwrap();
        let parent = with_tools(&[]).mount("sub", child.clone()).build().unwrap();
        let cost = allocation_counter::measure(|| {
            assert!(all.iter().all(|name| child.remove(Kind::Tool, name)));
        });
        assert_eq!(names(&parent), "");
        [cost.count_total / count, cost.bytes_total / count]
    });
    assert!(many[0] <= few[0] && many[1] <= few[1], "{many:?} against {few:?}");
}

/// Takes a tool from its server when it is dropped, as the guard of a plug-in might.
struct Unloads(Server, &'static str);

impl Drop for Unloads {
    fn drop(&mut self) {
        self.0.remove(Kind::Tool, self.1);
    }
}

#[test]
fn what_an_item_owns_may_change_the_server_as_it_is_dropped() {
    let server = with_tools(&["first", "second", "taken"]).build().unwrap();
    let owning = |name, unloaded| {
        let guard = Unloads(server.clone(), unloaded);
        Item::tool(name, move |_, ()| std::future::ready(Ok(guard.1.to_owned() + guard.0.name())))
    };
    server.add(owning("plugin", "first")).unwrap();
    server.remove(Kind::Tool, "plugin");
    server.add(owning("taken", "second")).unwrap_err();
    assert_eq!(names(&server), "taken");
}
