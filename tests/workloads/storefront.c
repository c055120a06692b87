/* Two D-Bus services, of which one calls the other, and their client.
 *
 *   storefront store          Save writes synchronously for 640 ms
 *   storefront index          takes a second in load_index to start, and Find then answers at once
 *   storefront front          Lookup waits for Store.Save, Search for Index.Find, and Later for a
 *                             timer, while other calls are served; Chat answers at once
 *   storefront call METHOD    calls Front once
 *   storefront chat           calls Front.Chat over and over
 */
#include <fcntl.h>
#include <gio/gio.h>
#include <stdio.h>
#include <unistd.h>

#define NAMED __attribute__((noipa)) static
#define SLOW_MS 640

static const char INTERFACE[] =
    "<node><interface name='org.example.Shop'>"
    "<method name='Lookup'/><method name='Search'/><method name='Later'/><method name='Chat'/>"
    "<method name='Save'/><method name='Find'/>"
    "</interface></node>";

static GDBusConnection *bus;

NAMED void write_records(void) {
    static char record[1 << 20];
    int file = open("records", O_WRONLY | O_CREAT | O_DSYNC, 0600);
    gint64 end = g_get_monotonic_time() + SLOW_MS * 1000;
    while (g_get_monotonic_time() < end) {
        lseek(file, 0, SEEK_SET);
        if (write(file, record, sizeof record) < 0) exit(1);
    }
    close(file);
}

NAMED int load_index(void) { return usleep(1000000) + 1; }

static void on_answer(GObject *source, GAsyncResult *result, void *call) {
    g_dbus_method_invocation_return_value(call, NULL);
}

static gboolean on_timer(void *call) {
    g_dbus_method_invocation_return_value(call, NULL);
    return G_SOURCE_REMOVE;
}

static void pass_on(GDBusMethodInvocation *call, const char *service, const char *method) {
    g_dbus_connection_call(bus, service, "/", "org.example.Shop", method, NULL, NULL, 0, G_MAXINT, NULL,
                           on_answer, call);
}

static void on_call(GDBusConnection *connection, const char *sender, const char *path, const char *interface,
                    const char *method, GVariant *arguments, GDBusMethodInvocation *call, void *data) {
    if (g_str_equal(method, "Lookup")) {
        pass_on(call, "org.example.Store", "Save");
    } else if (g_str_equal(method, "Search")) {
        pass_on(call, "org.example.Index", "Find");
    } else if (g_str_equal(method, "Later")) {
        g_timeout_add(1500, on_timer, call);
    } else {
        if (g_str_equal(method, "Save")) write_records();
        g_dbus_method_invocation_return_value(call, NULL);
    }
}

static void on_named(GDBusConnection *connection, const char *name, void *data) {
    puts("serving");
    fflush(stdout);
}

static void serve(const char *name) {
    static const GDBusInterfaceVTable table = {on_call};
    GDBusNodeInfo *node = g_dbus_node_info_new_for_xml(INTERFACE, NULL);
    g_dbus_connection_register_object(bus, "/", node->interfaces[0], &table, NULL, NULL, NULL);
    g_bus_own_name_on_connection(bus, name, 0, on_named, NULL, NULL, NULL);
    g_main_loop_run(g_main_loop_new(NULL, FALSE));
}

NAMED void call_front(const char *method) {
    GVariant *reply = g_dbus_connection_call_sync(bus, "org.example.Front", "/", "org.example.Shop", method,
                                                  NULL, NULL, 0, G_MAXINT, NULL, NULL);
    if (!reply) exit(1);
    g_variant_unref(reply);
}

NAMED void stand_by(void) {
    for (;;) {
        call_front("Chat");
        gint64 end = g_get_monotonic_time() + 10000;
        while (g_get_monotonic_time() < end) {}
    }
}

int main(int argc, char **argv) {
    const char *way = argc > 1 ? argv[1] : "";
    if (g_str_equal(way, "index")) load_index();
    bus = g_bus_get_sync(G_BUS_TYPE_SESSION, NULL, NULL);
    if (!bus) return 1;
    if (g_str_equal(way, "store")) serve("org.example.Store");
    if (g_str_equal(way, "index")) serve("org.example.Index");
    if (g_str_equal(way, "front")) serve("org.example.Front");
    if (g_str_equal(way, "chat")) stand_by();
    if (argc < 3) return 2;
    call_front(argv[2]);
    return 0;
}
