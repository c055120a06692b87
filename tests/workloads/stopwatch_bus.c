/* A D-Bus service and its client, which keep their own times.
 *
 *   stopwatch_bus ADDRESS serve           Turn burns 3 ms of CPU, or at /sleep sleeps as long
 *   stopwatch_bus ADDRESS call N [PATH]   N calls; prints when each was sent, entered, left and received
 *   stopwatch_bus - spin                  keeps a CPU busy
 */
#include <gio/gio.h>
#include <stdio.h>
#include <time.h>

#define NAME "org.example.Stopwatch"

static gint64 nanos(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

/* A filter runs on the thread that reads the socket, which makes its times the tightest. */
static GDBusMessage *on_message(GDBusConnection *bus, GDBusMessage *call, gboolean incoming, void *data) {
    if (!incoming || g_strcmp0(g_dbus_message_get_member(call), "Turn")) return call;
    gint64 entered = nanos(CLOCK_MONOTONIC), end = nanos(CLOCK_THREAD_CPUTIME_ID) + 3000000;
    if (g_str_equal(g_dbus_message_get_path(call), "/sleep"))
        g_usleep(3000);
    else
        while (nanos(CLOCK_THREAD_CPUTIME_ID) < end) {}
    GDBusMessage *reply = g_dbus_message_new_method_reply(call);
    g_dbus_message_set_body(reply, g_variant_new("(xx)", entered, nanos(CLOCK_MONOTONIC)));
    g_dbus_connection_send_message(bus, reply, 0, NULL, NULL);
    g_object_unref(reply);
    g_object_unref(call);
    return NULL;
}

static void on_named(GDBusConnection *bus, const char *name, void *data) {
    puts("serving");
    fflush(stdout);
}

static int call(GDBusConnection *bus, int count, const char *path) {
    for (int i = 0; i < count; i++) {
        gint64 sent = nanos(CLOCK_MONOTONIC), entered, left;
        GVariant *reply =
            g_dbus_connection_call_sync(bus, NAME, path, NAME, "Turn", NULL, NULL, 0, G_MAXINT, NULL, NULL);
        gint64 received = nanos(CLOCK_MONOTONIC);
        if (!reply) return 1;
        g_variant_get(reply, "(xx)", &entered, &left);
        printf("%ld %ld %ld %ld\n", sent, entered, left, received);
    }
    return 0;
}

int main(int argc, char **argv) {
    if (argc < 3) return 2;
    if (g_str_equal(argv[2], "spin"))
        for (;;) nanos(CLOCK_MONOTONIC);
    GDBusConnection *bus = g_dbus_connection_new_for_address_sync(
        argv[1],
        G_DBUS_CONNECTION_FLAGS_AUTHENTICATION_CLIENT | G_DBUS_CONNECTION_FLAGS_MESSAGE_BUS_CONNECTION,
        NULL, NULL, NULL);
    if (!bus) return 1;
    if (argc > 3) return call(bus, atoi(argv[3]), argc > 4 ? argv[4] : "/");
    g_dbus_connection_add_filter(bus, on_message, NULL, NULL);
    g_bus_own_name_on_connection(bus, NAME, 0, on_named, NULL, NULL, NULL);
    g_main_loop_run(g_main_loop_new(NULL, FALSE));
}
