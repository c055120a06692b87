/* A GApplication. The first instance stays and does a little work all the time. Any later one
 * hands over to it and ends. */
#include <gio/gio.h>

static volatile unsigned long sink;

static gboolean turn_wheel(void *data) {
  for (int i = 0; i < 1000000; i++) sink = sink * 31 + i;
  return G_SOURCE_CONTINUE;
}

static void start_up(GApplication *app) {
  g_application_hold(app);
  g_timeout_add(20, turn_wheel, NULL);
  g_printerr("the mill is running\n");
}

static void activate(GApplication *app) {}

int main(int argc, char **argv) {
  GApplication *app = g_application_new("org.example.Mill", 0);
  g_signal_connect(app, "startup", G_CALLBACK(start_up), NULL);
  g_signal_connect(app, "activate", G_CALLBACK(activate), NULL);
  return g_application_run(app, argc, argv);
}
